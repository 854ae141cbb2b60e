"""Projects, members, tokens and signing in."""
