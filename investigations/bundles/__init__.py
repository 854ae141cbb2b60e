"""Capsules as signed files that replay on another machine."""
