"""Runs a recipe on a real target and writes a journal. It never judges."""
