"""Finds what a policy's rules select in a run's rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from jsonpath_rfc9535 import JSONPathError

from faultcap.judge.compare.canonical import encode
from faultcap.judge.compare.rows import Row
from faultcap.spec.cel import paths
from faultcap.spec.policy import AUTHORIZATION_FIELD, GUARDED, Rule, RuleKind, Scope

Location = tuple[str | int, ...]
Numbered = tuple[int, RuleKind, Rule]


class Marks:
    """The rules that select one place in a row, and the marks of the places below it."""

    __slots__ = ("below", "identity", "ignored", "parts", "unordered")

    def __init__(self) -> None:
        self.below: dict[str | int, Marks] = {}
        self.ignored = self.identity = self.unordered = False
        self.parts: list[tuple[int, int, RuleKind]] = []

    def at(self, location: Location) -> "Marks":
        marks = self
        for step in location:
            marks = marks.below.setdefault(step, Marks())
        return marks


UNMARKED = Marks()


def is_guarded(scope: Scope, location: Location) -> bool:
    if not location or location[0] in GUARDED[scope]:
        return True
    return any(isinstance(step, str) and AUTHORIZATION_FIELD.fullmatch(step) for step in location)


def selected(path: str, row: Any) -> list[tuple[Location, Any]]:
    """Nothing, where the path cannot be applied: the row is then compared as it is."""
    try:
        return [(node.location, node.value) for node in paths.compiled(path).find(row)]
    except JSONPathError:
        return []


def leaves(value: Any, at: Location = ()) -> Iterator[tuple[Location, Any]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*at, step))
    else:
        yield at, value


def in_any_order(text: str) -> str:
    """A list that is written as text, as in many headers."""
    return ", ".join(sorted(item.strip() for item in text.split(",")))


def parts_of(text: str, after: str, until: str | None) -> Iterator[tuple[int, int]]:
    position = 0
    while (found := text.find(after, position)) >= 0:
        start = found + len(after)
        position = end if until and (end := text.find(until, start)) >= 0 else len(text)
        if position > start:
            yield start, position


class Marker:
    """Goes through one run's rows, and keeps account of what each rule found."""

    def __init__(self, rules: list[Numbered]) -> None:
        self.ids: set[str] = set()
        self.matches: Counter[int] = Counter()
        self.covered: dict[tuple[int, Location], list[bytes]] = defaultdict(list)
        """In streams and effects, the values that each rule covers at each place, in the order of their rows."""
        self._rules = rules
        self._applicable: dict[tuple[Scope, str], list[Numbered]] = {}

    def hides(self, scope: Scope, row: Row) -> bool:
        """Only a statement can be left out whole, and never one that failed."""
        if scope != "statements" or "error" in row.value:
            return False
        numbers = [number for number, _, rule in self._rules if rule.applies_to(scope, row.group)]
        self.matches.update(numbers)
        return bool(numbers)

    def mark(self, scope: Scope, row: Row) -> Marks:
        if (scope, row.group) not in self._applicable:
            self._applicable[scope, row.group] = [
                (number, kind, rule) for number, kind, rule in self._rules if rule.applies_to(scope, row.group)
            ]
        marks = UNMARKED
        for number, kind, rule in self._applicable[scope, row.group]:
            for location, value in selected(rule.path, row.value):
                if not is_guarded(scope, location):
                    marks = Marks() if marks is UNMARKED else marks
                    self._apply(scope, (number, kind, rule), marks, location, value)
        return marks

    def _apply(self, scope: Scope, numbered: Numbered, marks: Marks, location: Location, value: Any) -> None:
        number, kind, rule = numbered
        if kind == "unordered":
            if isinstance(value, list) or (isinstance(value, str) and "," in value):
                marks.at(location).unordered = True
                self.matches[number] += 1
        elif rule.keys:
            if isinstance(value, dict) and value:
                self.ids.update(value)
                self.matches[number] += 1
        else:
            # Only leaves are ever covered, so a rule on a list or an object hides no member that came or went.
            for place, leaf in leaves(value, location):
                in_object = any(isinstance(step, str) for step in place[len(location) :])
                if is_guarded(scope, place) or (kind == "identities" and in_object):
                    continue
                for covered in self._cover(kind, rule, marks.at(place), leaf):
                    self.matches[number] += 1
                    if kind == "identities":
                        self.ids.add(str(covered))
                    if scope in ("streams", "effects"):
                        self.covered[number, place].append(encode(covered))

    @staticmethod
    def _cover(kind: RuleKind, rule: Rule, marks: Marks, leaf: Any) -> list[Any]:
        if rule.after:
            spans = list(parts_of(leaf, rule.after, rule.until)) if isinstance(leaf, str) else []
            marks.parts += [(start, end, kind) for start, end in spans]
            return [leaf[start:end] for start, end in spans]
        if kind == "ignore":
            marks.ignored = True
        elif type(leaf) in (str, int) and leaf != "":
            marks.identity = True
        else:
            return []
        return [leaf]
