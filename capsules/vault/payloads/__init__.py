"""Sealing and opening payloads."""
