"""Reported failures as they are stored: finding them, and changing their status."""
