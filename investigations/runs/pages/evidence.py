"""What the run page and the capsule page both show, decided here so that their templates only print."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from msgspec import UNSET

from capsules.runs.contents import placements
from faultcap.judge.assertions import expectation, shown
from faultcap.judge.changes import Changes
from faultcap.judge.compare.diff import RowDiff
from faultcap.judge.timeline import counted, coverage_line, describe, repeats_line
from faultcap.spec.journal import Journal
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import AssertionResult, Result
from investigations.runs.pages.event import open_event
from investigations.runs.pages.lanes import lanes_of
from investigations.runs.pages.timeline import Jump, portion_of
from projects.errors import NotFound
from projects.pages.tags import as_json
from projects.pages.views import attachment
from projects.paging import url_with

MOST_ROWS = 200
MOST_LINKS = 3
VERDICT_ORDER = ("failed", "unmeasured", "held")
ROW_STYLES = {"only_in_a": "removed", "only_in_b": "added"}


@dataclass(frozen=True)
class AssertionRow:
    assertion: AssertionResult
    observe: str
    observed: str
    expected: str
    events: list[Jump]
    more_events: int


@dataclass(frozen=True)
class DiffLine:
    style: str
    text: str


def number_in(request: HttpRequest, name: str, least: int, most: int) -> int | None:
    text = request.GET.get(name)
    if text is None:
        return None
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
        raise NotFound(name)
    return int(text)


def verdicts(
    request: HttpRequest, recipe: Recipe, result: Result, journal: Journal, *, brief: bool = False
) -> dict[str, Any]:
    """`brief` folds the failures after the first, which leaves room for the timeline."""
    expressions = {assertion.id: assertion.observe for assertion in recipe.assertions}
    ordered = sorted(result.assertions, key=lambda assertion: VERDICT_ORDER.index(assertion.verdict))
    rows = [
        AssertionRow(
            assertion,
            expressions.get(assertion.id, ""),
            "" if assertion.verdict == "unmeasured" else shown(assertion.observed),
            expectation(assertion.expected),
            [Jump(describe(journal.events[seq])[0], _url_of(request, seq)) for seq in assertion.events[:MOST_LINKS]],
            max(0, len(assertion.events) - MOST_LINKS),
        )
        for assertion in ordered[:MOST_ROWS]
    ]
    open_rows = [row for row in rows if row.assertion.verdict != "held"] or rows
    later = [row for row in rows[1:] if brief and row.assertion.verdict == "failed"]
    failed = sum(assertion.verdict == "failed" for assertion in ordered)
    return {
        "result": result,
        "assertions": open_rows[:1] + open_rows[1 + len(later) :],
        "later_failures": later,
        "later_failures_label": f"{failed - 1:,} more of {len(ordered):,} assertions failed",
        "held_assertions": rows[len(open_rows) :],
        "held_count": sum(assertion.verdict == "held" for assertion in ordered),
        "assertions_left_out": len(ordered) - len(rows),
        "coverage": coverage_line(result),
        "faults": placements(recipe, journal),
    }


def repeats(result: Result | None) -> str:
    return repeats_line(result.repeats) if result else ""


def inspector(request: HttpRequest, journal: Journal, result: Result | None) -> dict[str, Any]:
    asked, everything = number_in(request, "event", 0, len(journal.events) - 1), "all" in request.GET
    portion = portion_of(journal, result, asked, everything, lambda seq: _url_of(request, seq))
    return {
        "portion": portion,
        "lanes": result and result.order and lanes_of(journal, result.order, lambda seq: _url_of(request, seq)),
        "opened": open_event(journal, portion.selected),
        "has_databases": bool(journal.manifest.databases),
        "everything": everything,
        "toggle_url": url_with(request, all=None if everything else 1),
    }


def diffs(changes: Changes) -> dict[str, Any]:
    calls = [DiffLine("added", _call_line(call.dependency, call.request)) for call in changes.effects[:MOST_ROWS]]
    return {
        "state_diffs": [(change, _state_lines(change.rows)) for change in changes.state],
        "table_diffs": [(change, _state_lines(change.rows)) for change in changes.tables],
        "effect_lines": calls + _rest(len(changes.effects), "call"),
    }


def journal_download(journal: Journal, name: str) -> HttpResponse:
    return attachment(as_json(journal), "application/json", f"journal-{name}.json")


def _url_of(request: HttpRequest, seq: int) -> str:
    return url_with(request, tab="timeline", event=seq)


def _call_line(dependency: str, request: dict[str, Any]) -> str:
    body = request["text"] if request["json"] is None else request["json"]
    return f"{dependency}: {request['method']} {request['path'] or '/'} {shown(body, 1000) if body else ''}"


def _state_lines(rows: list[RowDiff]) -> list[DiffLine]:
    lines = []
    for row in rows[:MOST_ROWS]:
        if row.kind in ROW_STYLES:
            lines.append(DiffLine(ROW_STYLES[row.kind], shown(row.row, 1000)))
        for field in row.fields:
            sides = ("absent" if side is UNSET else shown(side, 500) for side in (field.a, field.b))
            lines.append(DiffLine("changed", f"{shown(row.key)} {field.path}: {' → '.join(sides)}"))
    return lines + _rest(len(rows), "row")


def _rest(count: int, noun: str) -> list[DiffLine]:
    return [DiffLine("folded", f"and {counted(count - MOST_ROWS, f'more {noun}')}")] if count > MOST_ROWS else []
