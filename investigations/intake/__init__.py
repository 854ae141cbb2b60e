"""How reports, files and traces come in: sanitized, grouped and stored."""
