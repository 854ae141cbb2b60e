"""The canonical form of rows, and its digest.

Keys are sorted at every depth, text is UTF-8 with no spare whitespace, floats are written as .NET's `G17`
and integers and longer decimals exactly. A digest is the SHA-256 of the rows as one JSON array.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from faultcap.spec.cel import paths
from faultcap.spec.decimals import exact

BATCH = 100
"""Rows copied at a time. So few stay in the processor's cache, and die before the garbage collector looks."""

encode = msgspec.json.Encoder(order="sorted", decimal_format="number").encode
"""A value with its keys sorted, for telling values apart. Its floats are not in canonical form."""
decode = msgspec.json.Decoder(float_hook=exact).decode
_encode_unsorted = msgspec.json.Encoder(decimal_format="number").encode


@lru_cache(maxsize=4096)
def _g17(literal: str) -> msgspec.Raw:
    number = exact(literal)
    return msgspec.Raw(b"%.17G" % number if isinstance(number, float) else str(number).encode())


_copy = msgspec.json.Decoder(float_hook=_g17).decode


def in_order(rows: Sequence[Any]) -> list[bytes]:
    return [encode(row) for batch in _batches(rows) for row in batch]


def in_key_order(rows: Sequence[Any], key: Sequence[str], volatile: Sequence[str] = ()) -> list[bytes]:
    """Sorted by key, and ties by their bytes. Each of `volatile` is a row's own field, or a JSONPath."""
    encoded: list[bytes] = []
    columns: list[list[Any]] = [[] for _ in key]
    for batch in _batches(rows):
        for name, column in zip(key, columns, strict=True):
            column += [row.get(name) if type(row) is dict else None for row in batch]
        for name in volatile:
            _remove(name, batch)
        encoded += map(encode, batch)
    columns = list(map(_sortable, columns))
    if len(columns) == 1 and len(set(columns[0])) == len(rows):
        # No ties, and sorting by one plain value is several times quicker than by tuples.
        return [encoded[index] for index in sorted(range(len(rows)), key=columns[0].__getitem__)]
    return [entry[-1] for entry in sorted(zip(*columns, encoded, strict=True))]


def digest(rows: Sequence[bytes]) -> str:
    hashed = hashlib.sha256(b"[")
    for start in range(0, len(rows), BATCH):
        hashed.update((b"," if start else b"") + b",".join(rows[start : start + BATCH]))
    hashed.update(b"]")
    return f"sha256:{hashed.hexdigest()}"


def _batches(rows: Sequence[Any]) -> Iterator[list[Any]]:
    """Copies, with each float already spelt out. Going through JSON finds them without walking a row in Python."""
    for start in range(0, len(rows), BATCH):
        yield _copy(_encode_unsorted(rows[start : start + BATCH]))


def _remove(name: str, rows: list[Any]) -> None:
    if not name.startswith("$"):
        for row in rows:
            if type(row) is dict:
                row.pop(name, None)
        return
    for row in rows:
        # The deepest first, so that no match has gone with its parent.
        for location in sorted((node.location for node in paths.compiled(name).find(row)), key=len, reverse=True):
            parent = row
            for step in location[:-1]:
                parent = parent[step]
            if location and type(parent) is dict:
                parent.pop(location[-1], None)


def _sortable(column: list[Any]) -> list[Any]:
    return column if set(map(type, column)) in ({str}, {int}) else list(map(_rank, column))


def _rank(value: Any) -> tuple[int, Any]:
    """Numbers by value, then strings by code point, then anything else by its bytes."""
    if type(value) in (int, msgspec.Raw):
        return 0, value if type(value) is int else decode(value)
    return (1, value) if type(value) is str else (2, encode(value))
