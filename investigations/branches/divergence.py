"""Where a run first parts from the one that it was replayed against."""

import re

import msgspec
from msgspec.structs import replace

from capsules.runs.models import Run
from faultcap.judge.compare.comparison import first_divergence
from faultcap.judge.compare.diff import FieldDiff, RowDiff
from faultcap.judge.compare.rows import Side, side_of
from faultcap.judge.compare.runs import compare_sides
from faultcap.judge.compare.scopes import Verdict, overall
from faultcap.judge.compare.wording import field_sides, key_words, scopes_measured
from faultcap.spec.journal import Captured, WorkspaceOpened
from investigations.comparisons.policies import policy_in_force

AN_ID = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])\S{8,}")
FIELDS_SHOWN = 10
CHARACTERS_SHOWN = 400
ROLES = ("the earlier run", "this run")
PLACES = {
    "effects": "call {call} to {dependency}",
    "responses": "the answer to step {step}",
    "streams": "message {message} of the stream {stream}",
    "state": "a row of the probe {probe}",
    "changes": "a row of {changes}",
    "statements": "a write to {table}",
}
KINDS = {
    "changed": "differs",
    "moved": "comes in another order",
    "only_in_a": "is only in the earlier run",
    "only_in_b": "is only in this run",
}


class Field(msgspec.Struct, frozen=True):
    """Recorded text, each side as JSON. None is a side that lacks it."""

    path: str
    earlier: str | None
    now: str | None


class FirstDivergence(msgspec.Struct, frozen=True, kw_only=True):
    scope: str
    place: str
    """Such as "call 1 to lookup_policy differs". It holds no recorded text."""
    key: str
    fields: list[Field]
    earlier_event: int | None
    event: int | None


class Divergence(msgspec.Struct, frozen=True):
    verdict: Verdict
    measured: str
    first: FirstDivergence | None


def divergence(earlier: Run, run: Run) -> Divergence:
    if earlier.withheld or run.withheld:
        return Divergence("indeterminate", "a journal holds the answer of a revoked fixture", None)
    scopes = compare_sides(_side(earlier), _side(run), policy_in_force(run.project), roles=ROLES).scopes
    found = first_divergence(scopes)
    rows = {scope.scope: scope.differences for scope in scopes}
    first = _described(found.scope, rows[found.scope][found.index]) if found else None
    return Divergence(overall(scopes), scopes_measured(scopes), first)


def _side(run: Run) -> Side:
    """Each run made its own set-up, so the ids that it captured are its own, as its fresh values are."""
    journal = run.journal()
    captured = [(event.name, event.value) for event in journal.of(Captured)]
    events = list(journal.events)
    for opened in journal.of(WorkspaceOpened)[-1:]:
        ids: dict[str, str] = {}
        for name, value in (*opened.captured.items(), *captured):
            if isinstance(value, str) and AN_ID.fullmatch(value) and value not in ids.values():
                ids[f"{name}#{len(ids) + 1}" if name in ids else name] = value
        events[opened.seq] = replace(opened, fresh=ids | opened.fresh)
    return side_of(run.recipe, replace(journal, events=events))


def _described(scope: str, row: RowDiff) -> FirstDivergence:
    whole = FieldDiff("$", a=row.row) if row.kind == "only_in_a" else FieldDiff("$", b=row.row)
    fields = row.fields[:FIELDS_SHOWN] or ([whole] if row.row is not None else [])
    place = PLACES["changes" if next(iter(row.key)) == "changes" else scope]
    return FirstDivergence(
        scope=scope,
        place=f"{place.format_map(row.key)} {KINDS[row.kind]}",
        key=key_words(row.key),
        fields=[Field(field.path, *field_sides(field, CHARACTERS_SHOWN)) for field in fields],
        earlier_event=row.event_a,
        event=row.event_b,
    )
