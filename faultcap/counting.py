"""Counts a document's values before it is parsed, since three bytes of `{},` become hundreds in memory."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from faultcap.errors import LimitExceeded
from faultcap.limits import MIB, limit, setting

T = TypeVar("T")
XML_VALUE = re.compile(rb"""<!\[CDATA\[.*?(?:\]\]>|\Z)|<(?!/)|=\s*["']|&#""", re.DOTALL)


def too_many(limit_name: str, what: str) -> LimitExceeded:
    noun = limit_name.rpartition("_")[2]
    return LimitExceeded(
        f"{what} holds more than {limit(limit_name):,} {noun}. Split it, or raise {setting(limit_name)}."
    )


def at_most(items: Iterable[T], limit_name: str, what: str) -> list[T]:
    kept = list(islice(items, limit(limit_name) + 1))
    if len(kept) > limit(limit_name):
        raise too_many(limit_name, what)
    return kept


def check_json(data: bytes | memoryview, what: str, limit_name: str = "values") -> None:
    """Counts commas and opening brackets outside strings, a piece at a time, and stops once they are too many."""
    most = limit(limit_name)
    if len(data) <= most:
        return
    values = quotes = 0
    unfinished_escape = b""
    for start in range(0, len(data), MIB):
        piece = (unfinished_escape + data[start : start + MIB]).replace(b"\\\\", b"")
        unfinished_escape = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.replace(b'\\"', b"").split(b'"')
        values += sum(map(b"".join(parts[quotes % 2 :: 2]).count, b",[{"))
        quotes += len(parts) - 1
        # A value has at most two strings, its key and itself. More than that is no JSON, and slow to look through.
        if max(values, quotes // 4) > most:
            raise too_many(limit_name, what)


def check_xml(data: bytes, what: str) -> None:
    """Counts elements, attributes, comments and character references."""
    if next(islice(XML_VALUE.finditer(data), limit("values"), None), None):
        raise too_many("values", what)
