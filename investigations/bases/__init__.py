"""Bases from real data: a SQLite database, sanitized and sealed, that a recipe names by its id."""
