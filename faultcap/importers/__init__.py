"""Reads other tools' files, and drafts a recipe from a recording."""
