"""Putting a backup back. Each way ends by finishing the erasures that the log names."""
