"""Replay-and-compare: whether two runs left the same artefacts, here or in other services."""
