"""What differs between two lists of canonical rows. Only the rows that differ are ever decoded."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from faultcap.judge.compare.canonical import decode, encode

ALIGNED_AT_MOST = 2_000
FIELDS_AT_MOST = 50
PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

Key = dict[str, Any]
T = TypeVar("T")


class FieldDiff(msgspec.Struct, frozen=True, omit_defaults=True):
    """A side that lacks the field has no value here, which is not the same as null."""

    path: str
    a: Any | UnsetType = UNSET
    b: Any | UnsetType = UNSET


class RowDiff(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    kind: Literal["only_in_a", "only_in_b", "changed", "moved"]
    key: Key
    row: Any = None
    """The row, where only one side has it."""
    field_names: list[str] = []
    fields: list[FieldDiff] = []
    """The first `FIELDS_AT_MOST` places, at any depth, where a changed row differs."""
    event_a: int | None = None
    event_b: int | None = None


class Entry(msgspec.Struct, frozen=True):
    """A row of a scope whose order has meaning."""

    group: str
    """Its step, stream or dependency. Only rows of one group can be versions of each other."""
    key: Key
    data: bytes
    event: int | None = None


def child_path(path: str, name: str) -> str:
    """The JSONPath of a member."""
    return f"{path}.{name}" if PLAIN_NAME.fullmatch(name) else f"{path}[{encode(name).decode()}]"


def diff_keyed(a: Sequence[bytes], b: Sequence[bytes], key: Sequence[str]) -> list[RowDiff]:
    """Order plays no part, and a repeated row counts. With no key, a changed row is one gone and one new."""
    left, right = (list(map(decode, rows)) for rows in _surplus(a, b))

    def key_of(row: Any) -> Key:
        return {name: row.get(name) for name in key} if isinstance(row, dict) else {}

    diffs = []
    for one, other in _pair(
        [[row] for row in left], [[row] for row in right], lambda boxed: encode(key_of(boxed[0]) or boxed)
    ):
        if one and other:
            diffs.append(_changed(key_of(one[0]), one[0], other[0]))
        else:
            ((row,),) = filter(None, (one, other))
            diffs.append(RowDiff("only_in_a" if one else "only_in_b", key_of(row), row))
    return diffs


def diff_ordered(a: Sequence[Entry], b: Sequence[Entry]) -> list[RowDiff]:
    """Neither sorted nor deduplicated: a row sent twice, or too early, is the very thing to show."""
    if [entry.group for entry in a] == [entry.group for entry in b] and len({entry.group for entry in a}) == len(a):
        pairs: list[tuple[Entry | None, Entry | None]] = [
            pair for pair in zip(a, b, strict=True) if pair[0].data != pair[1].data
        ]
        return [_entry_diff(*pair) for pair in pairs]
    blocks = list(_unequal_blocks([entry.data for entry in a], [entry.data for entry in b]))
    left = [a[index] for block, _ in blocks for index in block]
    right = [b[index] for _, block in blocks for index in block]
    alike = _pair(left, right, lambda entry: entry.data)
    pairs = [(one, other) for one, other in alike if one and other]
    gone = [one for one, other in alike if one and not other]
    new = [other for one, other in alike if other and not one]
    versions = _pair(gone, new, lambda entry: entry.group)
    pairs += versions
    place = {id(entry): index for side in (a, b) for index, entry in enumerate(side)}
    return [_entry_diff(*pair) for pair in sorted(pairs, key=lambda pair: place[id(pair[0] or pair[1])])]


def field_diffs(a: Any, b: Any, path: str = "$") -> Iterator[FieldDiff]:
    if isinstance(a, dict) and isinstance(b, dict):
        # The status first: it is what a reader looks for, and must not fall past the limit.
        for name in sorted(a.keys() | b.keys(), key=lambda name: (name != "status", name)):
            yield from field_diffs(a.get(name, UNSET), b.get(name, UNSET), child_path(path, name))
    elif isinstance(a, list) and isinstance(b, list):
        for left, right in _unequal_blocks(list(map(encode, a)), list(map(encode, b))):
            for index, other in zip(left, right, strict=False):
                yield from field_diffs(a[index], b[other], f"{path}[{index}]")
            yield from (FieldDiff(f"{path}[{index}]", a=a[index]) for index in left[len(right) :])
            yield from (FieldDiff(f"{path}[{index}]", b=b[index]) for index in right[len(left) :])
    elif not _same(a, b):
        yield FieldDiff(path, a, b)


def _same(a: Any, b: Any) -> bool:
    return a is not UNSET and b is not UNSET and encode(a) == encode(b)


def _surplus(a: Sequence[bytes], b: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
    """The rows of each side that the other has no copy left of."""
    in_a, in_b = set(a), set(b)
    if len(in_a) == len(a) and len(in_b) == len(b):
        in_a ^= in_b
        return list(filter(in_a.__contains__, a)), list(filter(in_a.__contains__, b))
    count_a, count_b = Counter(a), Counter(b)
    return list((count_a - count_b).elements()), list((count_b - count_a).elements())


def _pair(left: list[T], right: list[T], by: Callable[[T], Hashable]) -> list[tuple[T | None, T | None]]:
    """Each of `left` with the first unused one of `right` that is like it; then the rest of `right`."""
    waiting: dict[Hashable, deque[T]] = defaultdict(deque)
    for item in right:
        waiting[by(item)].append(item)
    pairs: list[tuple[T | None, T | None]] = [
        (item, like.popleft() if (like := waiting.get(by(item))) else None) for item in left
    ]
    return pairs + [(None, item) for rest in waiting.values() for item in rest]


def _unequal_blocks(a: list[bytes], b: list[bytes]) -> Iterator[tuple[range, range]]:
    """The stretches of the two lists that do not line up."""
    start, end_a, end_b = 0, len(a), len(b)
    while start < min(end_a, end_b) and a[start] == b[start]:
        start += 1
    while start < min(end_a, end_b) and a[end_a - 1] == b[end_b - 1]:
        end_a, end_b = end_a - 1, end_b - 1
    if max(end_a, end_b) - start <= ALIGNED_AT_MOST:
        for tag, *ends in SequenceMatcher(None, a[start:end_a], b[start:end_b]).get_opcodes():
            if tag != "equal":
                yield range(start + ends[0], start + ends[1]), range(start + ends[2], start + ends[3])
        return
    # Lining up is quadratic at worst. By position, the same lists differ, if in more places.
    common = min(end_a, end_b)
    yield from ((range(at, at + 1),) * 2 for at in range(start, common) if a[at] != b[at])
    yield range(common, end_a), range(common, end_b)


def _entry_diff(one: Entry | None, other: Entry | None) -> RowDiff:
    events = {"event_a": one and one.event, "event_b": other and other.event}
    if one and other:
        rows = decode(one.data), decode(other.data)
        found = RowDiff("moved", one.key) if one.data == other.data else _changed(one.key, *rows)
    else:
        (entry,) = filter(None, (one, other))
        found = RowDiff("only_in_a" if one else "only_in_b", entry.key, decode(entry.data))
    return msgspec.structs.replace(found, **events)


def _changed(key: Key, a: dict[str, Any], b: dict[str, Any]) -> RowDiff:
    names = sorted(name for name in a.keys() | b.keys() if not _same(a.get(name, UNSET), b.get(name, UNSET)))
    fields = field_diffs({name: a[name] for name in names if name in a}, {name: b[name] for name in names if name in b})
    return RowDiff("changed", key, field_names=names, fields=list(islice(fields, FIELDS_AT_MOST)))
