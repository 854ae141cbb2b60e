"""Who acts in a project: its members and its tokens."""
