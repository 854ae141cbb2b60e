"""Snapshots of the main database, backups of the key store, and rotation of the root key."""
