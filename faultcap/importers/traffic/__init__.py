"""Recordings of HTTP traffic."""
