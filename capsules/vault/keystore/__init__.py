"""The root key, and the keys for signing, digests and pseudonyms."""
