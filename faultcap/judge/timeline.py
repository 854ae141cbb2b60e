"""A journal in words: one line for each event, nested under its cause. The terminal and the run page share it.

The lines hold recorded text as it is; whoever shows them makes it inert.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import Literal

import msgspec

from faultcap.judge.assertions import shown
from faultcap.spec import journal as j
from faultcap.spec.result import Count, Repeats, Result

Tone = Literal["plain", "quiet", "fault", "gap"]
"""`quiet` is routine that a short view leaves out; `fault`, one that was placed on purpose; `gap`, what went wrong."""

PHASES = {"setup": "Set-up", "steps": "Steps", "settle": "Settling", "stop": "Stopping"}
MOMENTS = {"before": "before the steps", "during": "during the steps", "after": "after the steps"}
TURNS = {
    "held": "is held",
    "ended": "has ended",
    "blocked": "waits for a lock in the database",
    "stalled": "waits for something outside the database, so both now run freely",
}
EXCERPT = 80
FOLDED_FROM = 10
"""Statements that differ only in their values share a line once there are this many, with only others between."""


class Line(msgspec.Struct, frozen=True):
    seq: int
    depth: int
    at_ms: float
    actor: str
    """The principal, service or dependency that acted; else "faultcap"."""
    text: str
    tone: Tone
    step: str | None
    """The step that it happened under."""
    alike: tuple[int, ...] = ()
    """The later statements that are folded into it."""


def timeline(journal: j.Journal) -> list[Line]:
    """Each event after its cause and one level deeper. Siblings keep their order; clocks play no part."""
    children: dict[int | None, list[j.AnyEvent]] = defaultdict(list)
    for event in journal.events:
        # Phases follow one another, whatever was in flight as each began.
        top = event.cause in (None, 0) or isinstance(event, j.PhaseStarted | j.RunFinished)
        children[None if top or not 0 < (event.cause or 0) < event.seq else event.cause].append(event)
    folds = {alike[0].seq: alike for siblings in children.values() for alike in _folds(siblings, children)}
    folded = {each.seq for alike in folds.values() for each in alike[1:]}
    lines = []
    stack: list[tuple[j.AnyEvent, int, j.StepStarted | None]] = [(event, 0, None) for event in reversed(children[None])]
    while stack:
        event, depth, step = stack.pop()
        if event.seq in folded:
            continue
        if isinstance(event, j.StepStarted):
            step = event
        alike = folds.get(event.seq, [])
        text, tone = describe(event)
        if alike:
            text, tone = _of_statements(alike), "plain"
        rest = tuple(each.seq for each in alike[1:])
        under = step.step if step else None
        lines.append(Line(event.seq, depth, event.at_ms, _actor(event, step), text, tone, under, rest))
        stack.extend((child, depth + 1, step) for child in reversed(children.pop(event.seq, ())))
    return lines


def _folds(siblings: list[j.AnyEvent], causes: Container[int | None]) -> Iterator[list[j.StatementRan]]:
    """A loop sends several statements in turn, so those alike need not be neighbours."""
    for _, run in groupby(siblings, key=lambda event: isinstance(event, j.StatementRan) and event.seq not in causes):
        alike: dict[tuple[str, str, str | None], list[j.StatementRan]] = defaultdict(list)
        for event in run:
            if isinstance(event, j.StatementRan) and event.seq not in causes:
                alike[event.database, event.sql, event.error].append(event)
        yield from (each for each in alike.values() if len(each) >= FOLDED_FROM)


def describe(event: j.AnyEvent) -> tuple[str, Tone]:
    return (
        _of_workspace(event) or _of_step(event) or _of_gateway(event) or _of_database(event) or _of_measurement(event)
    )


def label(outcome: str) -> str:
    return outcome.replace("_", " ")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def coverage_line(result: Result) -> str:
    parts: Sequence[tuple[Count, str]] = (
        (result.coverage.steps, "steps ran"),
        (result.coverage.faults, "faults fired"),
        (result.coverage.assertions, "assertions measured"),
        *([(result.coverage.orders, "orders tried")] if result.coverage.orders else []),
    )
    return ", ".join(
        f"{count.done:,} of {count.of:,} {what}" for count, what in parts if count.of or "fault" not in what
    )


def repeats_line(repeats: Repeats) -> str:
    if repeats.interval is None:
        return f"0 of {counted(repeats.runs, 'run')} measured the failure rate"
    low, high = repeats.interval
    rest = f" ({repeats.runs - repeats.measured} not measured)" if repeats.measured < repeats.runs else ""
    rate = f"failure rate {low:.0%} to {high:.0%} at 95% confidence"
    return f"failed {repeats.failed} of {counted(repeats.runs, 'run')}{rest}; {rate}"


def _actor(event: j.AnyEvent, step: j.StepStarted | None) -> str:
    match event:
        case j.ProcessStarted() | j.ProcessExited() | j.Logged():
            return event.service
        case j.StepStarted() | j.RequestSent():
            return (step.principal if step else None) or "client"
        case j.ResponseReceived() | j.StreamMessage() | j.Effect() | j.CallBlocked() | j.StatementRan():
            return j.TARGET
        case j.EffectAnswered():
            return event.dependency
    return "faultcap"


def _excerpt(body: j.Body) -> str:
    if body.missing:
        return f" (body {body.missing})"
    if body.base64:
        return f" ({counted(len(body.data), 'byte')}, not text)"
    text = " ".join(body.text[: EXCERPT * 4].split())
    return f" {text[:EXCERPT]}…" if len(text) > EXCERPT else f" {text}".rstrip()


def _of_workspace(event: j.AnyEvent) -> tuple[str, Tone] | None:
    match event:
        case j.RunStarted():
            return "Run started", "quiet"
        case j.RunFinished():
            return "Run finished", "quiet"
        case j.WorkspaceOpened():
            return f"Workspace opened, with isolation: {event.isolation}", "quiet"
        case j.PhaseStarted():
            return PHASES[event.phase], "quiet"
        case j.ProcessStarted():
            return f"{event.service} started", "quiet"
        case j.ProcessExited():
            return f"{event.service} exited by itself, with code {event.code}", "gap"
        case j.ClockSet():
            return f"the clock shows {event.now}", "plain"
        case j.ErrorReported():
            return f"the target reported {event.exception}{event.function and f' in {event.function}'}", "plain"
        case j.Logged():
            lost = ", the start lost" if event.truncated else ""
            return f"{event.service} logged {counted(len(event.text.splitlines()), 'line')}{lost}", "quiet"
    return None


def _of_step(event: j.AnyEvent) -> tuple[str, Tone] | None:
    match event:
        case j.StepStarted():
            kind = {"request": "", "retry_of": " (sent again)"}.get(event.kind, f" ({event.kind})")
            return event.step + kind + (f" as {event.principal}" if event.principal else ""), "plain"
        case j.StepFinished():
            return f"{event.step} finished", "quiet"
        case j.RequestSent():
            return f"{event.method} {event.path}{' (delivered again)' if event.duplicate else ''}", "plain"
        case j.ResponseReceived():
            lost = " (never seen by the caller)" if event.lost else ""
            cut = f" (cut short: {event.cut_short})" if event.cut_short else ""
            return f"{event.status}{lost}{cut}{_excerpt(event.body)}", "gap" if event.body.missing or cut else "plain"
        case j.NoAnswer():
            return f"no answer: {event.reason}", "plain"
        case j.Captured():
            return f"{'unset' if event.value is None else 'captured'} {event.name}", "quiet"
        case j.StreamOpened():
            return f"stream {event.step} opened", "plain"
        case j.StreamMessage():
            return f"message on {event.step}:{_excerpt(event.body)}", "gap" if event.body.missing else "plain"
        case j.StreamClosed(early=None):
            return f"stream {event.step} closed", "quiet"
        case j.StreamClosed():
            return f"stream {event.step} closed early: {event.early}", "gap"
    return None


def _of_gateway(event: j.AnyEvent) -> tuple[str, Tone] | None:
    match event:
        case j.Effect():
            text = f"effect on {event.dependency}: {event.method} {event.path or '/'}"
            return text + (" (a repeated key)" if event.replayed else ""), "gap" if event.body.missing else "plain"
        case j.EffectAnswered():
            lost = " (never seen by the target)" if event.lost else ""
            return f"{event.dependency} answered {event.status}{lost}, from {event.source}", "quiet"
        case j.CallBlocked():
            return f"call to {event.destination} blocked: {event.reason}", "gap"
        case j.FixtureRequired():
            return f"{event.tool} has no fixture for {shown(event.args, EXCERPT)}", "gap"
        case j.FixtureCreated():
            return f"fixture supplied for {event.tool} ({event.provenance})", "plain"
        case j.FixtureUsed():
            return f"fixture used for {event.tool} ({event.provenance})", "plain"
    return None


def _of_statements(alike: Sequence[j.StatementRan]) -> str:
    """The count and the error come first, since a line is cut at its end."""
    first, rows = alike[0], [each.rows for each in alike if each.rows is not None]
    facts = [f"{len(alike):,} times"] if len(alike) > 1 else []
    facts += [f"failed with {first.error}"] if first.error else [counted(sum(rows), "row")] if rows else []
    sql = first.sql[: 3 * EXCERPT] + "…" * (len(first.sql) > 3 * EXCERPT)
    return f"{', '.join([first.database, *facts])}: {sql}" + (f" ({first.message})" if first.message else "")


def change_counts(table: j.TableChanges) -> str:
    counts = ((len(getattr(table, kind)), kind) for kind in ("inserted", "updated", "deleted"))
    return "not measured" if table.error else ", ".join(f"{count:,} {kind}" for count, kind in counts if count)


def _of_database(event: j.AnyEvent) -> tuple[str, Tone] | None:
    match event:
        case j.StatementRan():
            notable = event.error or event.kind in ("write", "commit", "rollback")
            return _of_statements([event]), "plain" if notable else "quiet"
        case j.StatementsMissed():
            return f"statements on {event.database} are unmeasured: {event.reason}", "gap"
        case j.ChangesRead(error=None):
            changed = [f"{name} ({change_counts(table)})" for name, table in event.tables.items() if table.any]
            return f"{event.database} changed in {', '.join(changed) or 'no table'}", "plain"
        case j.ChangesRead():
            return f"the changes of {event.database} could not be read: {event.error}", "gap"
        case j.Turn():
            return f"{event.step} {TURNS[event.state]}", "quiet" if event.state == "ended" else "fault"
        case j.SerialCompared(doubt=str()):
            return f"this order could not be held against the serial ones: {event.doubt}", "gap"
        case j.SerialCompared(unlike=[]):
            return "this order ended as a serial one does", "quiet"
        case j.SerialCompared():
            return f"this order differs from both serial ones; from the closer in {', '.join(event.unlike)}", "plain"
        case j.OrdersTried():
            return f"{event.done:,} of {counted(event.of, 'order')} tried; in this one {event.order}", "plain"
    return None


def _of_measurement(event: j.AnyEvent) -> tuple[str, Tone]:
    match event:
        case j.FaultFired():
            return f"fault {event.kind}: {event.boundary}", "fault"
        case j.FaultMissed():
            return f"fault {event.kind} never fired: {event.reason}", "gap"
        case j.Checked(held=True):
            return f"{event.purpose} held: {event.expression}", "quiet"
        case j.Checked():
            return f"{event.purpose} not met: {event.expression}{f' ({event.detail})' if event.detail else ''}", "gap"
        case j.ProbeRead(rows=list() as rows):
            text = f"probe {event.probe}: {counted(len(rows), 'row')} {MOMENTS[event.moment]}"
            return text, "plain" if event.moment == "after" else "quiet"
        case j.ProbeRead():
            return f"probe {event.probe} failed {MOMENTS[event.moment]}: {event.error}", "gap"
        case j.ToolReported():
            passed = sum(case.result == "passed" for case in event.cases)
            return f"{event.tool}: {passed:,} of {counted(len(event.cases), 'case')} passed", "plain"
        case j.ScenarioBroke():
            return f"the scenario broke{f' at {event.step}' if event.step else ''}: {event.reason}", "gap"
        case j.GapFound():
            return f"{label(event.outcome)}: {event.reason}", "gap"
    return event.type, "quiet"
