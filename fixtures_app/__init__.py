"""Fixtures, the requirements that ask for them, and their uses."""
