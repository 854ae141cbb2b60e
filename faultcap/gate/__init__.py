"""Regression cases: their files, the lock that lists them, and the gate that runs them."""
