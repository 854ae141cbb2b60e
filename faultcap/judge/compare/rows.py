"""The rows of a run's scopes, and how far each scope was measured."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from faultcap.judge.compare.canonical import decode
from faultcap.judge.compare.statements import KEY, by_role
from faultcap.judge.gaps import gap_in, missing_bodies
from faultcap.judge.progress import after_setup, unfinished_steps, unfired_faults
from faultcap.spec import journal as j
from faultcap.spec.common import Headers
from faultcap.spec.decimals import unmarked
from faultcap.spec.observations import effect_row, parse_json, why_statements_are_unmeasured
from faultcap.spec.policy import TRANSPORT_HEADERS, Scope
from faultcap.spec.recipe import Recipe, flatten

CHANGES = ("inserted", "updated", "deleted")
INTERRUPTIONS = j.GapFound | j.FixtureRequired | j.ScenarioBroke | j.FaultMissed | j.ProcessExited


class Row(msgspec.Struct, frozen=True):
    group: str
    """Its step, stream, dependency, probe or table."""
    value: Any
    event: int


class ScopeRows(msgspec.Struct, frozen=True):
    rows: list[Row]
    whole: set[str]
    """The groups that were seen in full. A difference in one of them is real, even under a `doubt`."""
    doubt: str | None = None
    """Why this scope cannot show that two runs are the same."""
    keys: dict[str, Sequence[str]] = {}
    """Where rows have no order, the fields that identify one in each group."""


class Side(msgspec.Struct, frozen=True):
    """One run, ready to be compared."""

    journal: j.Journal
    scopes: dict[Scope, ScopeRows]
    """Only those that its target and recipe declare."""


def side_of(recipe: Recipe, journal: j.Journal) -> Side:
    events = after_setup(journal)
    steps = list(flatten(recipe.steps))
    listens = [step.id for step in steps if step.listen]
    scopes: dict[Scope, ScopeRows] = {}
    if any(step.request for step in steps):
        scopes["responses"] = _responses(events)
    if listens:
        scopes["streams"] = _streams(events, listens)
    if journal.manifest.destinations or any(isinstance(event, j.CallBlocked) for event in events):
        scopes["effects"] = _effects(events, set(journal.manifest.destinations))
    if journal.manifest.probes or journal.manifest.databases:
        scopes["state"] = _state(events, journal.manifest)
    if tapped := [name for name, engine in journal.manifest.databases.items() if engine != "sqlite"]:
        scopes["statements"] = _statements(events, tapped)
    if reason := _interruption(recipe, journal):
        # As with assertions, the answers before a break still count, unless they may rest on a missing fixture.
        answered = journal.of(j.RunFinished) and not journal.of(j.FixtureRequired)
        scopes = {
            name: ScopeRows(scope.rows, scope.whole if name == "responses" and answered else set(), reason, scope.keys)
            for name, scope in scopes.items()
        }
    return Side(journal, scopes)


def _interruption(recipe: Recipe, journal: j.Journal) -> str | None:
    for event in journal.events:
        if isinstance(event, INTERRUPTIONS) and (gap := gap_in(event, recipe)):
            return gap.reason
    if not journal.of(j.RunFinished) or recipe.needs or unfinished_steps(recipe, journal):
        return "the run did not go through its whole recipe"
    return "a fault did not fire" if unfired_faults(recipe, journal) else None


def _content(body: j.Body) -> dict[str, Any]:
    parsed = parse_json(body, decode)
    return {"base64" if body.base64 else "text": body.text} if parsed is None else {"json": parsed}


def _end_to_end(headers: Headers) -> Headers:
    return {name: values for name, values in headers.items() if name not in TRANSPORT_HEADERS}


def _flags(event: j.Event, *names: str) -> dict[str, bool]:
    return {name: True for name in names if getattr(event, name, False)}


def _unless_cut(rows: list[Row], groups: set[str], events: Sequence[j.AnyEvent], doubt: str | None = None) -> ScopeRows:
    """`events` has the event of each row."""
    for row, event in zip(rows, events, strict=True):
        for gap in missing_bodies([event]):
            groups.discard(row.group)
            doubt = doubt or gap.reason
    return ScopeRows(rows, groups, doubt)


def _answers(events: Sequence[j.AnyEvent]) -> Iterator[j.ResponseReceived | j.NoAnswer]:
    """By step in written order, since the answers to a `together` come in any. The one that broke a run is here too."""
    by_step: dict[str, list[j.ResponseReceived | j.NoAnswer]] = {}
    paged, seeded = set[str](), set[str]()
    for event in events:
        if isinstance(event, j.StepStarted):
            (seeded.add if event.seed else seeded.discard)(event.step)
            if not event.seed:
                by_step[event.step] = []
        elif isinstance(event, j.ResponseReceived | j.NoAnswer) and event.step not in seeded:
            by_step.setdefault(event.step, []).append(event)
        elif isinstance(event, j.StepFinished) and event.shape == "pages":
            paged.add(event.step)
    for step, answers in by_step.items():
        # How often a request was polled is timing, not behaviour.
        plain = [answer for answer in answers if not _flags(answer, "lost", "duplicate")]
        polls = set() if step in paged else {answer.seq for answer in plain[:-1]}
        yield from sorted((each for each in answers if each.seq not in polls), key=lambda each: each.duplicate)


def _responses(events: Sequence[j.AnyEvent]) -> ScopeRows:
    answers, rows = list(_answers(events)), []
    for answer in answers:
        value: dict[str, Any] = {"step": answer.step, "status": None, **_flags(answer, "lost", "duplicate")}
        if isinstance(answer, j.ResponseReceived):
            value |= {"status": answer.status, "headers": _end_to_end(answer.headers), **_content(answer.body)}
            value |= _flags(answer, "cut_short")
        rows.append(Row(answer.step, value, answer.seq))
    silent = not any(isinstance(answer, j.ResponseReceived) for answer in answers)
    return _unless_cut(rows, {row.group for row in rows}, answers, "no request was answered" if silent else None)


def _streams(events: Sequence[j.AnyEvent], listens: list[str]) -> ScopeRows:
    intact = {event.step for event in events if isinstance(event, j.StreamOpened)}
    intact -= {event.step for event in events if isinstance(event, j.StreamClosed) and event.early}
    messages = [event for event in events if isinstance(event, j.StreamMessage) and event.step in listens]
    # Each stream keeps its order. How two of them interleave is up to the runner's threads.
    messages.sort(key=lambda message: listens.index(message.step))
    rows = [
        Row(each.step, {"stream": each.step, "event": each.event, "id": each.id, **_content(each.body)}, each.seq)
        for each in messages
    ]
    doubt = next((f"the stream {step} was not open throughout" for step in listens if step not in intact), None)
    return _unless_cut(rows, intact, messages, doubt)


def _effects(events: Sequence[j.AnyEvent], dependencies: set[str]) -> ScopeRows:
    effects, rows = [event for event in events if isinstance(event, j.Effect)], []
    for effect in effects:
        form = effect_row(effect).get("form")
        value: dict[str, Any] = {name: getattr(effect, name) for name in ("dependency", "method", "path", "query")}
        body = {"form": form} if form and not effect.body.base64 else _content(effect.body)
        value |= {"headers": _end_to_end(effect.headers), **body, **_flags(effect, "replayed")}
        rows.append(Row(effect.dependency, value, effect.seq))
    doubt = next((f"a call to {each.destination} was blocked" for each in events if type(each) is j.CallBlocked), None)
    return _unless_cut(rows, dependencies | {row.group for row in rows}, effects, doubt)


def _state(events: Sequence[j.AnyEvent], manifest: j.Manifest) -> ScopeRows:
    reads = {
        event.probe: event
        for event in events
        if isinstance(event, j.ProbeRead) and event.moment == "after" and event.rows is not None
    }
    rows = [row for probe in sorted(reads) for row in _exactly(probe, reads[probe].rows or [], reads[probe].seq)]
    doubts = [f"the probe {probe} could not be read" for probe in manifest.probes if probe not in reads]
    whole, keys = set(reads), dict[str, Sequence[str]](manifest.probes)
    changes = {event.database: event for event in events if isinstance(event, j.ChangesRead)}
    for database, engine in manifest.databases.items():
        read = changes.get(database)
        if read is None or read.error:
            doubts.append(f"the changes of {database} could not be read")
            continue
        if engine != "sqlite" and (silent := _silence(events, database)):
            doubts.append(silent)
            continue
        for name, table in sorted(read.tables.items()):
            if table.error:
                doubts.append(f"the changes of {name} are not known: {table.error}")
                continue
            for change in CHANGES:
                group = f"{database}.{name}.{change}"
                rows += _exactly(group, getattr(table, change), read.seq)
                whole.add(group)
                keys[group] = table.key
    return ScopeRows(rows, whole, next(iter(doubts), None), keys)


def _exactly(group: str, values: list[Any], event: int) -> list[Row]:
    return [Row(group, value, event) for value in unmarked(values, Decimal)]


def _statements(events: Sequence[j.AnyEvent], databases: list[str]) -> ScopeRows:
    doubts = {name: silent for name in databases if (silent := _silence(events, name))}
    doubts |= {
        each.database: f"on {each.database}, {each.reason}" for each in events if type(each) is j.StatementsMissed
    }
    ran = [event for event in events if isinstance(event, j.StatementRan)]
    rows = [Row(*each) for each in by_role(ran)]
    whole = {row.group for row in rows if row.group.partition(".")[0] not in doubts}
    return ScopeRows(rows, whole, next(iter(doubts.values()), None), {row.group: KEY for row in rows})


def _silence(events: Sequence[j.AnyEvent], database: str) -> str | None:
    seen = any(isinstance(event, j.StatementRan) and event.database == database for event in events)
    return why_statements_are_unmeasured(database, "", seen)
