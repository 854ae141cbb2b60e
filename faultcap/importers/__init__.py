"""Reads other tools' files."""
