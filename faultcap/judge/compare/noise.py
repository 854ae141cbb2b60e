"""Walks two versions of one row, from two runs of one build, and says what rule would explain each difference."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal

import msgspec

from faultcap.judge.compare.canonical import encode
from faultcap.judge.compare.diff import child_path
from faultcap.judge.compare.identities import NAME_PARTS, OPEN, names_an_id
from faultcap.judge.compare.marks import in_any_order, leaves
from faultcap.spec.policy import AUTHORIZATION_FIELD, RuleKind

CLOCK = "a time or a duration"
ANY_ORDER = "the same items come in any order"
PAIRED_AT_MOST = 300
SMALL_COUNT = 100
SHORT_TEXT = 200

_HTTP_DATE = r"\w{3}, \d\d[ -]\w{3}[ -]\d{2,4} \d\d:\d\d:\d\d GMT"
_DATE = _HTTP_DATE + r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-][\d:]+)?"
TIME = re.compile(rf'(?:W/)?"?(?:{_DATE}|[12]\d{{9}}(?:\d{{3}}){{0,3}}(?:\.\d+)?|[\d.]+ ?[mµn]?s)"?')
TOKEN = re.compile(rf"""({_DATE}|[^\s"'<>&;,?=/()\[\]{{}}\\]+)""")
STRUCTURED = re.compile(r"""^/|://|[\s<>&;"]|=[^=]""")
WORDS = re.compile(r"[A-Z]?[a-z]*(?:[_. -][A-Z]?[a-z]*)*|[A-Z_]+_[A-Z_]+")
TIME_WORD = re.compile(
    "age|ago|at|created|date|duration|elapsed|expires|latency|modified|ms|runtime|seconds|time|timestamp|took|ts|ttl"
    "|updated|uptime"
)


class Noise(msgspec.Struct, frozen=True):
    """One difference. With no `kind`, no rule may cover it."""

    path: str
    reason: str
    a: Any
    b: Any
    kind: RuleKind | None = None
    turn: Literal[0, 1, 2, 3] = 3
    """Ids are mapped first: most of what differs beside them only quotes them, and then needs no rule."""
    after: str | None = None
    until: str | None = None
    keys: bool = False


class Walker:
    def __init__(self, strings_in_b: set[str]) -> None:
        self._strings_in_b = strings_in_b

    def walk(self, a: Any, b: Any, path: str = "$", name: str = "") -> Iterator[Noise]:
        if encode(a) == encode(b):
            return
        if AUTHORIZATION_FIELD.fullmatch(name):
            yield Noise(path, "an authorization result varies", a, b)
        elif isinstance(a, dict) and isinstance(b, dict):
            yield from self._objects(a, b, path)
        elif isinstance(a, list) and isinstance(b, list):
            yield from self._lists(a, b, path, name)
        elif isinstance(a, str) and isinstance(b, str):
            yield from self._strings(a, b, path)
        elif {type(a), type(b)} <= {int, float, Decimal}:
            yield _numbers(a, b, path, name)
        else:
            yield Noise(path, "a flag or the type of a value varies", a, b)

    def _objects(self, a: dict[str, Any], b: dict[str, Any], path: str) -> Iterator[Noise]:
        for key in sorted(a.keys() & b.keys()):
            yield from self.walk(a[key], b[key], f"{path}.*" if OPEN in key else child_path(path, key), key)
        left, right = sorted(a.keys() - b.keys()), sorted(b.keys() - a.keys())
        if left and len(left) == len(right) and path != "$" and all(map(self._is_id, left, right)):
            yield Noise(path, "its keys are made anew in each run", left[0], right[0], "identities", 2, keys=True)
        elif left or right:
            yield Noise(path, "a field is there in only some runs", left, right)

    def _lists(self, a: list[Any], b: list[Any], path: str, name: str) -> Iterator[Noise]:
        if len(a) != len(b):
            yield Noise(path, "the number of items varies", len(a), len(b))
        elif sorted(map(encode, a)) == sorted(map(encode, b)):
            yield Noise(path, ANY_ORDER, a, b, "unordered")
        else:
            for one, other in most_alike(a, b):
                yield from self.walk(one, other, f"{path}[*]", name)

    def _strings(self, a: str, b: str, path: str) -> Iterator[Noise]:
        one, other = TOKEN.split(a), TOKEN.split(b)
        structured = STRUCTURED.search(a) or STRUCTURED.search(b)
        if TIME.fullmatch(a) and TIME.fullmatch(b):
            yield Noise(path, CLOCK, a, b, "ignore")
        elif "," in a and in_any_order(a) == in_any_order(b):
            yield Noise(path, ANY_ORDER, a, b, "unordered")
        elif structured and one[::2] == other[::2]:
            for index in range(1, len(one), 2):
                if one[index] != other[index]:
                    yield self._part(one, other, index, path)
        elif not re.search(r"\s", a + b) or max(len(a), len(b)) <= SHORT_TEXT:
            yield self._token(a, b, path)
        else:
            yield Noise(path, "a text varies in more than its tokens", a, b)

    def _part(self, one: list[str], other: list[str], index: int, path: str) -> Noise:
        """A token inside a longer text, found again by the text before it."""
        start = index - 1
        while start > max(index - 7, 0) and one[start - 1] == other[start - 1] and OPEN not in one[start - 1]:
            start -= 1
        found = self._token(one[index], other[index], path)
        after = "".join(one[start:index])
        if not found.kind or not after.strip():
            return Noise(path, found.reason if not found.kind else "a text varies", "".join(one), "".join(other))
        turn = 1 if found.kind == "identities" else found.turn
        return msgspec.structs.replace(found, turn=turn, after=after, until=one[index + 1][:1] or None)

    def _token(self, a: str, b: str, path: str) -> Noise:
        if TIME.fullmatch(a) and TIME.fullmatch(b):
            return Noise(path, CLOCK, a, b, "ignore")
        if OPEN in a or OPEN in b:
            return Noise(path, "which id it holds varies", a, b)
        if WORDS.fullmatch(a) and WORDS.fullmatch(b):
            return Noise(path, "its wording varies", a, b)
        if self._is_id(a, b):
            return Noise(path, "made anew in each run", a, b, "identities", 0)
        return Noise(path, "varies between runs", a, b, "ignore")

    def _is_id(self, a: str, b: str) -> bool:
        """An id that one run made does not occur in the other."""
        plain = OPEN not in a + b and not (WORDS.fullmatch(a) and WORDS.fullmatch(b))
        return plain and bool(a and b) and a not in self._strings_in_b and not re.search(r"\s", a + b)


def most_alike(a: list[Any], b: list[Any]) -> list[tuple[Any, Any]]:
    """Pairs the items that share the most values, and by position where that does not decide."""
    if len(a) > PAIRED_AT_MOST:
        return list(zip(a, b, strict=True))
    left, right = ([{(place, encode(leaf)) for place, leaf in leaves(item)} for item in side] for side in (a, b))
    scores = [(-len(one & other), abs(i - k), i, k) for i, one in enumerate(left) for k, other in enumerate(right)]
    partner: dict[int, int] = {}
    taken = set()
    for _, _, i, k in sorted(scores):
        if i not in partner and k not in taken:
            partner[i] = k
            taken.add(k)
    return [(item, b[partner[i]]) for i, item in enumerate(a)]


def _numbers(a: float, b: float, path: str, name: str) -> Noise:
    words = [word.lower() for word in NAME_PARTS.findall(name)]
    if names_an_id(name) and type(a) is type(b) is int:
        return Noise(path, "made anew in each run", a, b, "identities", 0)
    if any(map(TIME_WORD.fullmatch, words)) or (TIME.fullmatch(str(a)) and TIME.fullmatch(str(b))):
        return Noise(path, CLOCK, a, b, "ignore")
    if type(a) is type(b) is int and max(abs(a), abs(b)) < SMALL_COUNT:
        return Noise(path, "a count varies, as it would with a duplicate", a, b)
    return Noise(path, "varies between runs", a, b, "ignore")
