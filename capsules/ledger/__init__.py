"""A project's append-only hash chain of decisions. It holds ids and digests, never payloads."""

from capsules.ledger.chain import record
