"""The patterns by which routes and faults choose a path, and dependencies a host."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from faultcap.spec.target import Dependency

WILDCARD = re.compile(r"(\*\*|\*|\{[A-Za-z_][A-Za-z0-9_]*\})")


def match_path(pattern: str, path: str) -> dict[str, str] | None:
    """The placeholders that a match binds. `*` and `{name}` stay within a segment; `**` crosses them."""
    expression, names = _compiled(pattern)
    found = expression.fullmatch(path) or expression.fullmatch(unquote(path))
    if found is None:
        return None
    return {f"path.{name}": unquote(value) for name, value in zip(names, found.groups(), strict=True)}


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    pieces = WILDCARD.split(pattern)
    wildcards = {"**": ".*", "*": "[^/]*"}
    expression = "".join(
        wildcards.get(piece, "([^/]+)") if index % 2 else re.escape(piece) for index, piece in enumerate(pieces)
    )
    return re.compile(expression), [piece[1:-1] for piece in pieces[1::2] if piece not in wildcards]


def dependency_at(authority: str, dependencies: Mapping[str, Dependency]) -> str | None:
    """The dependency whose `hosts` hold this `host` or `host:port`. A name in full wins over `*.domain`."""
    host, colon, port = authority.lower().partition(":")
    host = host.rstrip(".")
    wildcard = "*." + host.partition(".")[2]
    for wanted in (host + colon + port, host, wildcard + colon + port, wildcard):
        for name, dependency in dependencies.items():
            if wanted in map(str.lower, dependency.hosts):
                return name
    return None
