"""Minimizing a failure and exploring for new ones. Both see a run only as a callable."""
