"""One event of a timeline, opened: what went in, what came out, the state around it and where its answer came from."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import msgspec

from faultcap.judge.timeline import MOMENTS, counted, describe
from faultcap.spec import journal as j
from faultcap.spec.fixtures import STRENGTH
from projects.pages.tags import as_json

LONGEST_TEXT = 20_000
MOST_ROWS = 50

Sent = j.RequestSent | j.Effect
Answered = j.ResponseReceived | j.EffectAnswered


@dataclass(frozen=True)
class Block:
    heading: str
    text: str
    note: str = ""


@dataclass(frozen=True)
class Provenance:
    use: j.FixtureUsed
    strength: str


@dataclass(frozen=True)
class OpenEvent:
    event: j.AnyEvent
    title: str
    blocks: list[Block]
    states: list[Block]
    fixtures: list[Provenance]


def open_event(journal: j.Journal, seq: int) -> OpenEvent:
    event = journal.events[seq]
    start = journal.events[event.cause or 0] if isinstance(event, Answered | j.NoAnswer) else event
    caused = _caused_by(journal, start) if isinstance(start, Sent | j.StepStarted) else [event]
    sent = next((each for each in caused if isinstance(each, Sent)), None)
    blocks = [_input(sent), _output(sent, caused)] if sent else _of_database(journal, event) or [_content(event)]
    fixtures = [Provenance(each, STRENGTH[each.provenance]) for each in caused if isinstance(each, j.FixtureUsed)]
    return OpenEvent(
        event,
        _title(event),
        blocks,
        _states_around(journal, seq),
        fixtures,
    )


def _title(event: j.AnyEvent) -> str:
    if isinstance(event, j.StatementRan):
        tables = f" of {', '.join(event.written or event.tables)}" if event.tables else ""
        return f"{'Statement' if event.kind == 'other' else event.kind.title()}{tables} on {event.database}"
    if isinstance(event, j.ChangesRead) and not event.error:
        return f"Changes in {event.database}"
    return describe(event)[0].partition(" {")[0].removesuffix(" for")


def _of_database(journal: j.Journal, event: j.AnyEvent) -> list[Block]:
    if isinstance(event, j.ChangesRead):
        return _changed(event, [name for name, table in event.tables.items() if table.any], "")
    if not isinstance(event, j.StatementRan):
        return []
    place = f"Connection {event.connection}, transaction {event.transaction}."
    values = "\n".join(f"{name}: {as_json(value, 0)}" for name, value in event.values.items())
    answer = "Done." if event.rows is None else f"{counted(event.rows, 'row')}."
    reads = [read for read in journal.of(j.ChangesRead) if read.database == event.database]
    return [
        _clipped("Statement", event.sql, place + " It commits." * (event.commits and not event.error)),
        *([_clipped("Values", values, "")] if values else []),
        _clipped("Answer", f"{event.error}: {event.message}", "") if event.error else Block("Answer", "", answer),
        *(block for read in reads for block in _changed(read, event.written, ", by all the steps")),
    ]


def _changed(read: j.ChangesRead, names: list[str], by: str) -> list[Block]:
    blocks = []
    for name in names[:MOST_ROWS]:
        table = read.tables.get(name, j.TableChanges())
        kinds = {"Inserted into": table.inserted, "Updated in": table.updated, "Deleted from": table.deleted}
        blocks += [_rows(f"{kind} {name}{by}", rows) for kind, rows in kinds.items() if rows]
        blocks += [Block(f"{name}, not measured", "", table.error)] if table.error else []
    return blocks


def _caused_by(journal: j.Journal, start: j.AnyEvent) -> list[j.AnyEvent]:
    found = {start.seq: start}
    for event in journal.events[start.seq + 1 :]:
        if event.cause in found:
            found[event.seq] = event
    return list(found.values())


def _input(sent: Sent) -> Block:
    query = f"?{urlencode(sent.query, doseq=True)}" if isinstance(sent, j.Effect) and sent.query else ""
    return _message("Input", f"{sent.method} {sent.path or '/'}{query}", sent.headers, sent.body)


def _output(sent: Sent, caused: list[j.AnyEvent]) -> Block:
    for event in caused:
        if event.cause == sent.seq and isinstance(event, Answered):
            heading = "Output, which the caller never saw" if event.lost else "Output"
            return _message(heading, str(event.status), event.headers, event.body)
    reason = next((event.reason for event in caused if isinstance(event, j.NoAnswer)), "the journal holds none")
    return Block("Output", "", f"No answer: {reason}.")


def _message(heading: str, first_line: str, headers: dict[str, list[str]], body: j.Body) -> Block:
    head = "\n".join([first_line, *(f"{name}: {value}" for name, values in headers.items() for value in values)])
    notes = [f"The body was {body.missing} in capture." if body.missing else ""]
    notes.append("The body is not text, and is shown as Base64." if body.base64 else "")
    return _clipped(heading, f"{head}\n\n{_readable(body)}".strip(), " ".join(filter(None, notes)))


def _readable(body: j.Body) -> str:
    if len(body.text) <= LONGEST_TEXT and not body.base64:
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.format(body.text)
    return body.text


def _content(event: j.AnyEvent) -> Block:
    match event:
        case j.Logged():
            return _clipped("Output", event.text[-LONGEST_TEXT:], "Only its end is shown." * _is_cut(event))
        case j.StreamMessage():
            return _message("Message", event.event or "", {}, event.body)
        case j.ProbeRead(rows=list() as rows):
            return _rows("Rows", rows)
    fields = msgspec.to_builtins(event)
    facts = {name: value for name, value in fields.items() if name not in ("type", "seq", "cause", "at_ms")}
    lines = (f"{name}: {value if isinstance(value, str) else as_json(value)}" for name, value in facts.items())
    return _clipped("Details", "\n".join(lines), "" if facts else "This event holds nothing more.")


def _is_cut(event: j.Logged) -> bool:
    return event.truncated or len(event.text) > LONGEST_TEXT


def _states_around(journal: j.Journal, seq: int) -> list[Block]:
    """Probes are read at a few moments, so these are the nearest readings on each side."""
    states = []
    for probe in journal.manifest.probes:
        readings = [event for event in journal.of(j.ProbeRead) if event.probe == probe]
        before = next((event for event in reversed(readings) if event.seq < seq), None)
        after = next((event for event in readings if event.seq >= seq), None)
        states += [_state(f"Before: {probe}", before), _state(f"After: {probe}", after)]
    return states


def _state(heading: str, reading: j.ProbeRead | None) -> Block:
    if reading is None or reading.rows is None:
        return Block(f"{heading}, not measured", "", (reading and reading.error) or "The probe was not read.")
    return _rows(f"{heading}, {counted(len(reading.rows), 'row')}, read {MOMENTS[reading.moment]}", reading.rows)


def _rows(heading: str, rows: list[Any]) -> Block:
    note = f"The first {MOST_ROWS} of {len(rows):,} rows." if len(rows) > MOST_ROWS else "" if rows else "No rows."
    return _clipped(heading, "\n".join(as_json(row, 0) for row in rows[:MOST_ROWS]), note)


def _clipped(heading: str, text: str, note: str) -> Block:
    if len(text) > LONGEST_TEXT:
        note += f" The first {LONGEST_TEXT:,} of {len(text):,} characters. The downloaded journal has them all."
    return Block(heading, text[:LONGEST_TEXT], note)
