"""Projects, members, roles, tokens and registered targets."""
