"""Minimize and explore: callers of an oracle."""
