"""What a workspace starts from: a build's code, and a base's frozen state."""
