"""Reported failures: how they arrive, how they are grouped, and the inbox."""
