"""What a recipe or a target must satisfy beyond its shape."""
