"""The types that every part shares, and how their files are read."""
