"""The pages and API of anomalies, imports and traces."""
