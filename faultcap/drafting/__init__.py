"""Turns a sanitized recording into a recipe that replays against a server which has never seen it."""
