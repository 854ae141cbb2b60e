"""Compares two runs, or two lists of rows: canonical form, policy, diff and verdict."""
