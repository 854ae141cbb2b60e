"""Proposes the narrowest policy under which several runs of one build are the same."""

from collections import defaultdict
from collections.abc import Iterator
from typing import cast

import msgspec
from msgspec.structs import replace

from faultcap.judge.assertions import shown
from faultcap.judge.compare.canonical import encode
from faultcap.judge.compare.marks import leaves, selected
from faultcap.judge.compare.noise import CLOCK, TOKEN, Noise, Walker, most_alike
from faultcap.judge.compare.normalize import Normalized
from faultcap.judge.compare.rows import Side
from faultcap.judge.compare.runs import normalize_pair
from faultcap.judge.compare.statements import effective
from faultcap.spec.policy import GUARDED, Policy, Rule, RuleKind, Scope

EVIDENCE_CHARACTERS = 40

Found = tuple[Scope, str, Noise]


class Unexplained(msgspec.Struct, frozen=True):
    """A difference between two runs of one build that no rule may hide: the target, or the recipe, is unsteady."""

    scope: Scope
    at: str
    path: str
    reason: str
    evidence: str


class Learner:
    """Takes one run after another, and holds each against the first. The rules of `start` are kept as they are."""

    def __init__(self, first: Side, start: Policy) -> None:
        self._first, self._start = first, start
        self._learnt: dict[tuple[object, ...], tuple[RuleKind, Rule]] = {}
        self.unexplained: dict[tuple[Scope, str, str], Unexplained] = {}

    @property
    def proposed(self) -> list[tuple[RuleKind, Rule]]:
        return [(kind, self._tidied(rule)) for kind, rule in self._learnt.values()]

    @property
    def policy(self) -> Policy:
        return self._start.extended(self.proposed)

    def add(self, other: Side) -> bool:
        """Whether this run called for any rule that the earlier ones did not."""
        changed = False
        while True:
            a, b, _ = normalize_pair(self._first, other, self._start.extended(list(self._learnt.values())))
            found = list(_differences(a, b))
            if not self._learn(found):
                break
            changed = True
        for scope, group, noise in found:
            reason = noise.reason if noise.kind is None else "it still varies under the rule for it"
            entry = Unexplained(scope, group, noise.path, reason, _evidence(noise))
            self.unexplained.setdefault((scope, group, noise.path), entry)
        return changed

    def _learn(self, found: list[Found]) -> bool:
        """Takes the rules of the earliest turn that has a new one."""
        for turn in sorted({noise.turn for _, _, noise in found if noise.kind}):
            changed = False
            claimed: set[str] = set()
            for scope, group, noise in found:
                # One rule, where an id first appears, renames it everywhere. A small number needs one at each place.
                is_id = noise.kind == "identities" and isinstance(noise.a, str) and not noise.a.isdecimal()
                # What quotes one waits until that is renamed: before then, a list's items may be paired wrongly.
                waits = is_id and not claimed.isdisjoint([noise.a, *TOKEN.findall(noise.a)])
                if noise.kind and noise.turn == turn and not waits:
                    claimed |= {noise.a} if is_id else set()
                    changed |= self._take(noise.kind, scope, group, noise)
            if changed:
                return True
        return False

    def _take(self, kind: RuleKind, scope: Scope, group: str, noise: Noise) -> bool:
        key = (kind, scope, noise.path, noise.after, noise.until, noise.keys)
        if key in self._learnt:
            rule = self._learnt[key][1]
            if not rule.only or group in rule.only:
                return False
            rule = replace(rule, only=[*rule.only, group])
        else:
            rule = Rule(
                scope=scope,
                path=noise.path,
                # A clock that two runs happened to agree on at some step is still a clock there.
                only=[] if noise.reason == CLOCK else [group],
                after=noise.after,
                until=noise.until,
                keys=noise.keys,
                reason=noise.reason,
                evidence=f"at {group}: {_evidence(noise)}",
            )
        self._learnt[key] = kind, rule
        return True

    def _tidied(self, rule: Rule) -> Rule:
        """`only` is left out where it narrows nothing."""
        if rule.scope == "statements":
            return rule
        elsewhere = (row for row in self._first.scopes[rule.scope].rows if row.group not in rule.only)
        return (
            rule if rule.only and any(selected(rule.path, row.value) for row in elsewhere) else replace(rule, only=[])
        )


def _evidence(noise: Noise) -> str:
    return f"{shown(noise.a, EVIDENCE_CHARACTERS)} in one run, {shown(noise.b, EVIDENCE_CHARACTERS)} in another"


def _differences(a: Normalized, b: Normalized) -> Iterator[Found]:
    walker = Walker(
        {leaf for rows in b.rows.values() for row in rows for _, leaf in leaves(row.value) if isinstance(leaf, str)}
    )
    for scope in a.rows:
        groups: dict[str, tuple[list[object], list[object]]] = defaultdict(lambda: ([], []))
        for side, rows in enumerate((a.rows[scope], b.rows.get(scope, []))):
            for row in rows:
                groups[row.group][side].append(row.value)
        for group, (one, other) in groups.items():
            found = _in_statements(one, other) if scope == "statements" else _in_group(walker, scope, one, other)
            yield from ((scope, group, noise) for noise in found)
        orders = [[row.group for row in side.rows.get(scope, [])] for side in (a, b)]
        if scope == "effects" and orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]):
            yield scope, "all dependencies", Noise("$", "the order of the calls varies", orders[0], orders[1])


def _in_statements(one: list[object], other: list[object]) -> Iterator[Noise]:
    if sorted(map(encode, one)) == sorted(map(encode, other)):
        return
    if effective(one) == effective(other) and not any("error" in cast("dict[str, object]", row) for row in one):
        yield Noise("$", "only their steps vary, or those that change no row, as with a worker", one, other, "ignore")
    else:
        yield Noise("$", "the writes or commits vary", one, other)


def _in_group(walker: Walker, scope: Scope, one: list[object], other: list[object]) -> Iterator[Noise]:
    if len(one) != len(other):
        yield Noise("$", "the number of rows varies", len(one), len(other))
        return
    for a, b in most_alike(one, other) if scope == "state" else zip(one, other, strict=True):
        found = list(walker.walk(a, b))
        guarded = [noise for noise in found if noise.path == "$" or noise.path[2:] in GUARDED[scope]]
        # Under another status the two bodies are different answers, and say nothing about noise.
        yield from [Noise(noise.path, "no rule may hide this", noise.a, noise.b) for noise in guarded] or found
