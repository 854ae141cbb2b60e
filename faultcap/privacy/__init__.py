"""Classifies recorded values and replaces the secret and personal ones."""
