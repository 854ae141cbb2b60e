"""How what is stored comes to an end, and comes back: retention, revocation, erasure and backups."""
