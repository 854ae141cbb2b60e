"""What every API route shares: tokens, errors, limits, lists, idempotency and the schema."""
