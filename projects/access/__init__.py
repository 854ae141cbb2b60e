"""Signing in, and the pages and API of projects, members and tokens."""
