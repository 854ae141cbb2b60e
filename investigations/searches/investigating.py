"""Searches that belong to an investigation."""


def minimized(search, *, actor):
    pass


def explored(search, *, actor):
    pass
