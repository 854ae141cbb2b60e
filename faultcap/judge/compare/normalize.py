"""Applies a policy to one run. The other run plays no part, so equal digests mean equal rows."""

import hashlib
from collections import Counter
from collections.abc import Collection
from itertools import groupby
from typing import Any

import msgspec

from faultcap.judge.compare.canonical import encode
from faultcap.judge.compare.identities import Identities, marker, own_values
from faultcap.judge.compare.marks import UNMARKED, Location, Marker, Marks, in_any_order
from faultcap.judge.compare.rows import Row, Side
from faultcap.spec.journal import WorkspaceOpened
from faultcap.spec.policy import GUARDED, SCOPES, Policy, Scope

IGNORED = marker("ignored")


class Normalized(msgspec.Struct, frozen=True):
    rows: dict[Scope, list[Row]]
    matches: Counter[int]
    """How many values each rule covered, by its place in `Policy.rules`."""
    covered: dict[tuple[int, Location], list[bytes]]


def normalize(side: Side, policy: Policy, suspended: Collection[int] = ()) -> Normalized:
    finder = Marker([(number, *rule) for number, rule in enumerate(policy.rules) if number not in suspended])
    marked = {
        scope: [(row, finder.mark(scope, row)) for row in side.scopes[scope].rows if not finder.hides(scope, row)]
        for scope in SCOPES
        if scope in side.scopes
    }
    workspaces = side.journal.of(WorkspaceOpened)
    rewriter = Rewriter(Identities(finder.ids, own_values(workspaces[-1]) if workspaces else {}))
    rows = {
        scope: rewriter.table(pairs) if scope == "state" else [rewriter.row(scope, *pair) for pair in pairs]
        for scope, pairs in marked.items()
    }
    return Normalized(rows, finder.matches, finder.covered)


class Rewriter:
    def __init__(self, ids: Identities) -> None:
        self.ids = ids

    def row(self, scope: Scope, row: Row, marks: Marks, origin: str | None = None) -> Row:
        if marks is UNMARKED and not self.ids.may_occur_in(msgspec.json.encode(row.value)):
            return row
        self.ids.origin = origin or row.group
        if not isinstance(row.value, dict):
            return Row(row.group, self._value(row.value, marks), row.event)
        value = {
            name: item if name in GUARDED[scope] else self._value(item, marks.below.get(name, UNMARKED), name)
            for name, item in sorted(row.value.items())
        }
        return Row(row.group, value, row.event)

    def table(self, pairs: list[tuple[Row, Marks]]) -> list[Row]:
        """A probe's rows have no order, so an id that first appears in one is named after the rest of its row."""
        rows = []
        for probe, group in groupby(pairs, key=lambda pair: pair[0].group):
            outlines = []
            for row, marks in group:
                if marks is UNMARKED and not self.ids.may_occur_in(msgspec.json.encode(row.value)):
                    rows.append(row)
                else:
                    outlines.append((self._outline(row.value, marks), row, marks))
            for outline, row, marks in sorted(outlines, key=lambda entry: entry[0]):
                rows.append(self.row("state", row, marks, f"{probe}.{hashlib.sha256(outline).hexdigest()[:6]}"))
        return rows

    def _outline(self, value: Any, marks: Marks, field: str = "") -> bytes:
        """A value without the ids that have no name yet, which is the same in both runs and so can order them."""
        origin, self.ids.origin = self.ids.origin, None
        outline = encode(self._value(value, marks, field))
        self.ids.origin = origin
        return outline

    def _value(self, value: Any, marks: Marks, field: str = "") -> Any:
        if isinstance(value, dict):
            return self._object(value, marks)
        if isinstance(value, list):
            return self._list(value, marks, field)
        if marks.ignored:
            return IGNORED
        if marks.identity or (type(value) in (str, int) and not marks.parts and self.ids.refers(value, field)):
            return self.ids.named(value)
        if isinstance(value, str):
            text = self._text(value, marks)
            return in_any_order(text) if marks.unordered else text
        return self.ids.in_number(value, field) if type(value) is int else value

    def _text(self, text: str, marks: Marks) -> str:
        pieces, position = [], 0
        for start, end, kind in sorted(marks.parts):
            if start >= position:
                pieces.append(self.ids.in_text(text[position:start]))
                pieces.append(IGNORED if kind == "ignore" else self.ids.named(text[start:end]))
                position = end
        return "".join(pieces) + self.ids.in_text(text[position:])

    def _list(self, items: list[Any], marks: Marks, field: str) -> list[Any]:
        pairs = [(item, marks.below.get(index, UNMARKED), field) for index, item in enumerate(items)]
        if marks.unordered and self.ids.origin is not None:
            pairs.sort(key=lambda pair: self._outline(*pair))
        rewritten = [self._value(*pair) for pair in pairs]
        return sorted(rewritten, key=encode) if marks.unordered else rewritten

    def _object(self, members: dict[str, Any], marks: Marks) -> Any:
        origin, self.ids.origin = self.ids.origin, None
        outlined = {key: self.ids.in_key(key) for key in members}
        self.ids.origin = origin
        alike = Counter(outlined.values())

        def place(key: str) -> tuple[str, bytes]:
            tied = alike[outlined[key]] > 1
            return outlined[key], self._outline(members[key], marks.below.get(key, UNMARKED)) if tied else b""

        rewritten: dict[str, Any] = {}
        for key in sorted(members, key=place):
            name = self.ids.in_key(key)
            # Two keys can read alike, as an id and its percent-encoded form do. Neither member may vanish.
            while name in rewritten:
                name += marker("again")
            rewritten[name] = self._value(members[key], marks.below.get(key, UNMARKED), key)
        return rewritten
