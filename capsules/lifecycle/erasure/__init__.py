"""Erasure by subject, capsule or project: the preview, the work and the receipt."""
