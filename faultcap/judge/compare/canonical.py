"""The canonical form of rows, and its digest.

Keys are sorted at every depth, text is UTF-8 with no spare whitespace, floats are written as .NET's `G17`
and integers exactly. A digest is the SHA-256 of the rows as one JSON array.
"""

import hashlib
import math
from collections.abc import Iterable
from typing import Any

import msgspec


def _g17(literal: str) -> msgspec.Raw:
    number = float(literal)
    if math.isinf(number):
        raise ValueError("a number is too large for a double")
    return msgspec.Raw(b"%.17G" % number)


parse = msgspec.json.Decoder(float_hook=_g17).decode
"""Reads JSON with each float already in its canonical spelling, so that `encode` never calls back into Python."""

encode = msgspec.json.Encoder(order="sorted").encode
"""Canonical for what `parse` or `prepared` gave."""


def prepared(value: Any) -> Any:
    """A copy of a JSON value, as `parse` would have read it."""
    return parse(msgspec.json.encode(value))


def digest(rows: Iterable[bytes]) -> str:
    return "sha256:" + hashlib.sha256(b"[%b]" % b",".join(rows)).hexdigest()


def in_key_order(rows: list[Any], key: list[str]) -> list[bytes]:
    """Prepared rows in canonical form, sorted by their key, and ties by their bytes."""
    encoded = list(map(encode, rows))
    columns = [_sortable([row.get(name) if type(row) is dict else None for row in rows]) for name in key]
    if len(columns) == 1 and len(set(columns[0])) == len(rows):
        # No ties, and sorting by one plain value is several times quicker than by tuples.
        return [encoded[index] for index in sorted(range(len(rows)), key=columns[0].__getitem__)]
    return [entry[-1] for entry in sorted(zip(*columns, encoded, strict=True))]


def _sortable(column: list[Any]) -> list[Any]:
    return column if set(map(type, column)) in ({str}, {int}) else list(map(_rank, column))


def _rank(value: Any) -> tuple[int, Any]:
    """Numbers by value, then strings by code point, then anything else by its bytes."""
    if type(value) is int:
        return 0, value
    if type(value) is msgspec.Raw:
        return 0, msgspec.json.decode(value)
    return (1, value) if type(value) is str else (2, encode(value))
