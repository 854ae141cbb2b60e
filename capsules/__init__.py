"""Sealed payloads, keys, runs, capsules, the ledger, retention, erasure and snapshots."""
