"""A project's sanitizing policy: its versions, and the sanitizer that applies it."""
