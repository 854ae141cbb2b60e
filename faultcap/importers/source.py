"""A file that is being read: its bytes, its documents, and what was wrong with it."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import msgspec

from faultcap.compression import within_limit
from faultcap.counting import at_most, check_json
from faultcap.errors import InvalidFile, LimitExceeded
from faultcap.limits import limit, setting

T = TypeVar("T")
R = TypeVar("R")

MOST_WARNINGS = 100
KEYS_LOOKED_AT = 10_000
JSON_START = re.compile(rb"\s*[\[{]")
YAML_KEY = re.compile(rb"^([A-Za-z_]+):", re.MULTILINE)
LINE = re.compile(rb"\S[^\n]*")
ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
Outline = dict[str, msgspec.Raw]


class Broken(ValueError):
    """One entry cannot be read. The message says why, and quotes none of it."""


class Loose(msgspec.Struct, kw_only=True, rename="camel"):
    """A part of a file that another program wrote, so unknown fields are ignored."""


class Source:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.data = data
        self.broken = 0
        self._warnings: list[str] = []

    def warn(self, message: str) -> None:
        self._warnings.append(message)

    @property
    def warnings(self) -> list[str]:
        more = len(self._warnings) - MOST_WARNINGS
        return self._warnings[:MOST_WARNINGS] + ([f"And {more} more warnings."] if more > 0 else [])

    def invalid(self, problem: str, line: int | None = None) -> InvalidFile:
        return InvalidFile(self.name, problem, line)

    def each(self, noun: str, items: Iterable[T], read: Callable[[T, str], R]) -> list[R]:
        """Read every item, giving `read` its place for warnings. A broken one is reported and the rest are kept."""
        kept = []
        for number, item in enumerate(at_most(items, "entries", self.name), 1):
            place = f"{noun} {number}"
            try:
                kept.append(read(item, place))
            except (Broken, msgspec.DecodeError, UnicodeError) as problem:
                self.broken += 1
                reason = "it is not valid UTF-8" if isinstance(problem, UnicodeError) else problem
                self.warn(f"{place} was left out: {reason}.")
        return kept

    @cached_property
    def is_json(self) -> bool:
        return JSON_START.match(self.data) is not None

    @cached_property
    def whole_json(self) -> Outline | list[Outline] | None:
        """The top level, with the values left unparsed; None unless the file is a single JSON document."""
        try:
            return self.json(self.data, Outline | list[Outline])
        except msgspec.DecodeError:
            return None

    @cached_property
    def keys(self) -> set[str]:
        """The top-level keys of the first document, by which a format is recognised."""
        if not self.is_json:
            return {key[1].decode() for key in islice(YAML_KEY.finditer(self.data), KEYS_LOOKED_AT)}
        outline = self.whole_json
        if outline is None:
            try:
                outline = self.json(self.data.lstrip().partition(b"\n")[0], Outline)
            except msgspec.DecodeError:
                return set()
        return set(next(iter(outline), ())) if isinstance(outline, list) else set(outline)

    def json(self, data: bytes | msgspec.Raw, kind: Any) -> Any:
        check_json(memoryview(data), self.name)
        return self.uncounted_json(data, kind)

    def uncounted_json(self, data: bytes | msgspec.Raw, kind: Any) -> Any:
        """For a `kind` that leaves most of the values unparsed."""
        try:
            try:
                return msgspec.json.decode(data, type=kind, strict=False)
            except msgspec.DecodeError:
                if not SURROGATE.search(data):
                    raise
                # JavaScript cuts strings in the middle of a character, and writes the half that is left.
                whole = ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)
                return msgspec.json.decode(whole, type=kind, strict=False)
        except RecursionError:
            raise self.too_deep() from None

    def value(self, data: bytes | msgspec.Raw) -> Any:
        """Any JSON, within the limit on depth."""
        value = self.json(data, Any)
        level = [value]
        for _ in range(limit("depth") + 1):
            level = [item for item in level if type(item) is dict or type(item) is list]
            if not level:
                return value
            level = [child for item in level for child in (item.values() if type(item) is dict else item)]
        raise self.too_deep()

    def documents(self) -> list[Any]:
        """One JSON document, the members of a root array, or one document a line."""
        within_limit(self.data, "document_bytes", self.name)
        if self.whole_json is None:
            lines = (line[0] for line in LINE.finditer(self.data))
            return self.each("Document", lines, lambda line, _: self.value(line))
        value = self.value(self.data)
        return value if isinstance(value, list) else [value]

    def too_deep(self) -> LimitExceeded:
        return LimitExceeded(
            f"{self.name} nests more than {limit('depth')} levels deep. Flatten it, or raise {setting('depth')}."
        )


def shaped(value: Any, kind: type[T]) -> T:
    """`value` as `kind`, taking numbers that were written as text."""
    return msgspec.convert(value, kind, strict=False)
