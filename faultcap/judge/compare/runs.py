"""Compares two runs, scope by scope, under a policy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from faultcap.judge.compare import canonical
from faultcap.judge.compare.diff import Entry, Key, RowDiff, diff_keyed, diff_ordered
from faultcap.judge.compare.normalize import Normalized, normalize
from faultcap.judge.compare.rows import Row, Side
from faultcap.judge.compare.scopes import ScopeDiff, indeterminate, measured
from faultcap.spec.journal import OrdersTried
from faultcap.spec.policy import SCOPES, Policy, Rule, RuleKind, Scope

KEY_NAMES = {"responses": ("step", "answer"), "streams": ("stream", "message"), "effects": ("dependency", "call")}
UNDECLARED = {
    "responses": "its recipe sends no request",
    "streams": "its recipe listens to no stream",
    "effects": "its target declares no dependency",
    "state": "its target declares no probe or database",
    "statements": "its target declares no database with a tap",
}
UNORDERED = ("state", "statements")
ROLES = ("the baseline", "the candidate")


class RuleUse(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: RuleKind
    rule: Rule
    matches: int
    suspended: bool = False
    """It was not applied, since it would have hidden that messages or effects changed places."""


class RunDiff(msgspec.Struct, frozen=True):
    scopes: list[ScopeDiff]
    rules: list[RuleUse]


def compare_sides(
    a: Side, b: Side, policy: Policy, scopes: Sequence[Scope] | None = None, roles: tuple[str, str] = ROLES
) -> RunDiff:
    """With no `scopes`, those that either side declares."""
    scopes = scopes or [scope for scope in SCOPES if scope in a.scopes or scope in b.scopes]
    orders = {tried.order for side in (a, b) for tried in side.journal.of(OrdersTried)}
    if len(orders) > 1:
        return RunDiff(
            [indeterminate(scope, "The two runs show different orders of their requests.") for scope in scopes], []
        )
    try:
        one, other, suspended = normalize_pair(a, b, policy)
        diffs = [_compare_scope(scope, (a, b), (one, other), roles) for scope in scopes]
    except RecursionError:
        return RunDiff([indeterminate(scope, "A body is nested too deeply to compare.") for scope in scopes], [])
    uses = [
        RuleUse(kind, rule, one.matches[number] + other.matches[number], number in suspended)
        for number, (kind, rule) in enumerate(policy.rules)
    ]
    return RunDiff(diffs, uses)


def normalize_pair(a: Side, b: Side, policy: Policy) -> tuple[Normalized, Normalized, set[int]]:
    """Both sides, without any rule that covers the same values in both but in another order."""
    one, other = normalize(a, policy), normalize(b, policy)
    suspended = {
        place[0]
        for place, values in one.covered.items()
        if values != (others := other.covered.get(place, [])) and sorted(values) == sorted(others)
    }
    if suspended:
        one, other = normalize(a, policy, suspended), normalize(b, policy, suspended)
    return one, other, suspended


def _compare_scope(
    scope: Scope, sides: tuple[Side, Side], normalized: tuple[Normalized, Normalized], roles: tuple[str, str]
) -> ScopeDiff:
    for side, role in zip(sides, roles, strict=True):
        if scope not in side.scopes:
            return indeterminate(scope, f"Not measured in {role}: {UNDECLARED[scope]}.")
    found = [side.scopes[scope] for side in sides]
    doubts = [f"Not measured in {role}: {each.doubt}." for each, role in zip(found, roles, strict=True) if each.doubt]
    a, b = (each.rows[scope] for each in normalized)
    if doubts:
        whole = found[0].whole & found[1].whole
        a, b = ([row for row in rows if row.group in whole] for rows in (a, b))
    if scope in UNORDERED:
        diff = _compare_tables(scope, a, b, found[1].keys | found[0].keys)
    else:
        one, other = list(_entries(scope, a)), list(_entries(scope, b))
        diff = measured(scope, [each.data for each in one], [each.data for each in other], diff_ordered(one, other))
    if doubts and diff.verdict == "identical":
        return indeterminate(scope, " ".join(doubts))
    return replace(diff, reason=" ".join(["Only what both runs measured was compared.", *doubts])) if doubts else diff


def _entries(scope: Scope, rows: list[Row]) -> Iterator[Entry]:
    name, ordinal = KEY_NAMES[scope]
    seen: Counter[str] = Counter()
    for row, data in zip(rows, canonical.in_order([row.value for row in rows]), strict=True):
        seen[row.group] += 1
        numbered = {} if scope == "responses" and seen[row.group] == 1 else {ordinal: seen[row.group]}
        yield Entry(row.group, {name: row.group, **numbered}, data, row.event)


def _compare_tables(scope: Scope, a: list[Row], b: list[Row], keys: dict[str, Sequence[str]]) -> ScopeDiff:
    tables: dict[str, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((a, b)):
        for row in rows:
            tables[row.group][side].append(row)
    digested: tuple[list[bytes], list[bytes]] = [], []
    differences: list[RowDiff] = []
    for group, pair in sorted(tables.items()):
        key = keys.get(group, [])
        noun = "table" if scope == "statements" else "changes" if "." in group else "probe"
        one, other = (canonical.in_key_order([row.value for row in rows], key) for rows in pair)
        start = b'{"%b":%b,"row":' % (noun.encode(), canonical.encode(group))
        for kept, table in zip(digested, (one, other), strict=True):
            kept += [start + row + b"}" for row in table]
        event_a, event_b = (rows[0].event if rows else None for rows in pair)
        differences += [
            replace(diff, key={noun: group, **_key(scope, diff)}, event_a=event_a, event_b=event_b)
            for diff in diff_keyed(one, other, key)
        ]
    return measured(scope, *digested, differences)


def _key(scope: Scope, diff: RowDiff) -> Key:
    return {name: value for name, value in diff.key.items() if value is not None or scope == "state"}
