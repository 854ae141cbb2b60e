"""Error events and traces."""
