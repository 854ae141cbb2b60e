"""Renames one run's ids, one to one, wherever they occur.

An id is named after where it first appears, as in «send#1». Numbering through the whole run would let one extra
id shift every later name, and bury the one difference under hundreds.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, urlsplit

import msgspec

from faultcap.spec.journal import WorkspaceOpened

OPEN, CLOSE = "«", "»"
LONG = 8
"""A value of this many characters does not turn up by chance, so it is renamed even in the middle of other text."""
FEW = 64
SEGMENT = re.compile(r"(?<=/)[^/?#\s\"'<>]+")
WORD = re.compile(r"[^\W_]+")

NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
ID_NAMES = frozenset({"id", "ids", "pk", "uuid", "guid"})

Span = tuple[int, int, str]


def marker(text: str) -> str:
    return f"{OPEN}{text}{CLOSE}"


@lru_cache(maxsize=1024)
def names_an_id(field: str) -> bool:
    """Such as id, room_id or parentId."""
    return any(word.lower() in ID_NAMES for word in NAME_PARTS.findall(field)[-1:])


def own_values(workspace: WorkspaceOpened) -> dict[str, str]:
    """What differs between any two workspaces, each with its name."""
    names = {workspace.path: "workspace", **{value: f"fresh.{name}" for name, value in workspace.fresh.items()}}
    for name, url in {"target": workspace.url, **workspace.dependencies}.items():
        if port := urlsplit(url).port:
            names |= {f"127.0.0.1:{port}": name, f"localhost:{port}": f"localhost {name}", str(port): f"{name} port"}
    return names


class Identities:
    def __init__(self, values: Iterable[str], own: dict[str, str]) -> None:
        self.origin: str | None = None
        """Where new names come from. While it is None, an id that has no name yet reads «?» and gets none."""
        self._own = own
        self._names = dict(own)
        self._values = {*values, *own} - {""}
        self._counts: Counter[str] = Counter()
        self._spans: dict[str, list[Span]] = {}
        self._by_prefix: dict[str, list[tuple[str, str]]] = defaultdict(list)
        spellings = {form: value for value in self._values for form in (quote(value, safe=""), quote(value))}
        spellings |= {value: value for value in self._values}
        for form in sorted(spellings, key=len, reverse=True):
            if len(form) >= LONG:
                self._by_prefix[form[:LONG]].append((form, spellings[form]))
        self._needles = [msgspec.json.encode(form)[1:-1] for form in (*spellings, OPEN)]

    def may_occur_in(self, encoded: bytes) -> bool:
        """A quick way to skip the rows, usually nearly all, that hold nothing to rename."""
        return len(self._needles) > FEW or any(needle in encoded for needle in self._needles)

    def named(self, value: str | int) -> str:
        text = str(value)
        if text not in self._names and self.origin is not None:
            self._counts[self.origin] += 1
            self._names[text] = f"{self.origin}#{self._counts[self.origin]}"
        # 7 and "7" are one id, but a field that changes from one to the other has changed.
        return marker(self._names.get(text, "?") + ("" if isinstance(value, str) else ", a number"))

    def refers(self, value: str | int, field: str) -> bool:
        """Whether the field holds an id, however short. Left as it is, a 1 on each side could be two things."""
        return str(value) in self._values and str(value) not in self._own and names_an_id(field)

    def in_number(self, number: int, field: str) -> str | int:
        """Elsewhere a small number that equals an id is more likely a count, which renaming would hide."""
        text = str(number)
        is_port = text in self._own and field.lower().endswith("port")
        return self.named(number) if is_port or (len(text) >= LONG and text in self._values) else number

    def in_key(self, key: str) -> str:
        return self.named(key) if key in self._values and key not in self._own else self.in_text(key)

    def in_text(self, text: str) -> str:
        if text not in self._spans:
            self._spans[text] = sorted(self._find(text), key=lambda span: (span[0], -span[1]))
        parts, position = [], 0
        for start, end, value in self._spans[text]:
            if start >= position:
                parts += [_literal(text[position:start]), self.named(value)]
                position = end
        return "".join(parts) + _literal(text[position:])

    def _find(self, text: str) -> Iterator[Span]:
        if text in self._values and not (text.isdecimal() and len(text) < LONG):
            yield 0, len(text), text
            return
        prefixes = self._by_prefix
        for start in [start for start in range(len(text) - LONG + 1) if text[start : start + LONG] in prefixes]:
            for form, value in prefixes[text[start : start + LONG]]:
                if text.startswith(form, start):
                    yield start, start + len(form), value
        for pattern in (SEGMENT, WORD):
            for found in pattern.finditer(text):
                if found[0] in self._values and (pattern is SEGMENT or not found[0].isdecimal()):
                    yield found.start(), found.end(), found[0]


def _literal(text: str) -> str:
    """So that no recorded text can pose as a name."""
    return text.replace(OPEN, OPEN * 2)
