"""An investigation's evidence: attaching it, verifying where it came from, and correcting its sanitizing."""
