"""Replaces recorded values with made-up ones, and finds by experiment the few that must stay."""
