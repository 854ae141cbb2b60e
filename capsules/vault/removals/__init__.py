"""Destroying, revoking and suppressing, through the erasure log, and clearing up afterwards."""
