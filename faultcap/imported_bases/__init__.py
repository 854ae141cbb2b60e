"""SQLite databases that become bases: reading one, sanitizing it, and keeping only some of its rows."""
