"""Minimizations and explorations as jobs, with every attempt and its run."""
