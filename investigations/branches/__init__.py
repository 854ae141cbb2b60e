"""Branches, which change one thing and run again, and the findings that say what a run shows."""
