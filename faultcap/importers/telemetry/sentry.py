"""Sentry events: on their own, as the SDKs and Sentry's "JSON" link give them, or in an envelope."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from faultcap.compression import within_limit
from faultcap.counting import at_most, check_json
from faultcap.errors import InvalidFile
from faultcap.importers.source import LINE, Broken, Source, shaped
from faultcap.importers.types import Failure, Imported
from faultcap.importers.values import first_line, heading, moment, shape_of
from faultcap.limits import limit

CONTENT_KEYS = {"exception", "logentry", "message", "breadcrumbs", "contexts", "transaction"}
SENDER_KEYS = {"event_id", "platform", "sdk"}
HEADER_KEYS = {"event_id", "dsn", "sdk", "sent_at", "trace"}
FIRST_ITEM = re.compile(rb'[^\n]*\n\{[^\n]*"type" ?:')
VARIABLE = re.compile(r"\{\{\s*(\S+?)\s*\}\}")
ID = re.compile(r"[0-9a-f]{32}")
FIELDS_THAT_ARE_TAGS = (
    "environment", "server_name", "transaction", "logger", "level", "release", "dist", "sentry:release", "sentry:dist",
)  # fmt: skip


class ItemHeader(msgspec.Struct):
    type: str
    length: int | None = None


class Item(NamedTuple):
    type: str
    payload: memoryview


def is_event(keys: set[str]) -> bool:
    return "exception" in keys or bool(keys & CONTENT_KEYS and keys & (SENDER_KEYS | {"level"}))


def recognises(source: Source) -> bool:
    if not source.is_json:
        return False
    if source.whole_json is None:
        return is_event(source.keys) or FIRST_ITEM.match(source.data) is not None
    return is_event(source.keys) or (bool(source.keys) and source.keys <= HEADER_KEYS)


def read(source: Source) -> Imported:
    if not is_event(source.keys):
        return read_envelope(source)
    events = source.each("Event", source.documents(), lambda event, _: shaped(event, dict[str, Any]))
    failures = [failure_of(event) for event in events if event.get("type") != "transaction"]
    counts = {"events": len(failures), "transactions": len(events) - len(failures)}
    return Imported(format="sentry", counts=counts, failures=failures)


def envelope_header(source: Source) -> dict[str, Any]:
    try:
        return shaped(source.value(source.data[: line_end(source.data, 0)]), dict[str, Any])
    except (msgspec.DecodeError, UnicodeError):
        raise source.invalid("An envelope starts with a line that holds a JSON object, and this does not.", 1) from None


def read_envelope(source: Source) -> Imported:
    check_size(source, "document_bytes")
    event_id = envelope_header(source).get("event_id")
    items = at_most(items_in(source), "envelope_items", source.name)
    payloads = [bytes(item.payload) for item in items if item.type == "event"]
    check_json(b"".join(payloads), source.name)
    # The header's id is that of the one event that an envelope should hold.
    fallback = event_id if len(payloads) == 1 else None
    failures = source.each("Event", payloads, lambda payload, _: failure_of(event_in(payload, source), fallback))
    counts = {
        "events": len(failures),
        "transactions": sum(item.type == "transaction" for item in items),
        "items": len(items),
    }
    return Imported(format="sentry", counts=counts, failures=failures)


def check_size(source: Source, limit_name: str) -> None:
    """Items that are discarded, such as attachments, do not count."""
    size = len(source.data)
    if size > limit(limit_name) and line_end(source.data, 0) < limit(limit_name):
        with suppress(InvalidFile):
            for item in at_most(items_in(source), "envelope_items", source.name):
                size -= 0 if item.type == "event" else len(item.payload)
    within_limit(memoryview(source.data)[:size], limit_name, source.name)


def event_in(payload: bytes, source: Source) -> dict[str, Any]:
    event = source.value(payload)
    if not isinstance(event, dict):
        raise Broken("it is not a JSON object")
    return event


def line_end(data: bytes, start: int) -> int:
    end = data.find(b"\n", start)
    return len(data) if end < 0 else end


def items_in(source: Source) -> Iterator[Item]:
    data, number = source.data, 0
    at = line_end(data, 0) + 1
    while found := LINE.search(data, at):
        line, at = found[0], found.end() + 1
        number += 1
        try:
            header: ItemHeader = source.json(line, ItemHeader)
        except (msgspec.DecodeError, UnicodeError):
            raise source.invalid(f"Item {number} of the envelope has no JSON header with a type.") from None
        at = min(at, len(data))
        end = line_end(data, at) if header.length is None else at + header.length
        if not at <= end <= len(data) or data[end : end + 1] not in (b"", b"\n"):
            raise source.invalid(
                f"Item {number} of the envelope is not as long as its header says. "
                "It was cut short, or its line endings were changed."
            )
        yield Item(header.type, memoryview(data)[at:end])
        at = end + 1


def failure_of(event: dict[str, Any], envelope_id: Any = None) -> Failure:
    raised = exceptions_of(event)
    title = heading(text(raised[-1], "type"), text(raised[-1], "value")) if raised else ""
    trace_id = normal_id(part(part(event, "contexts"), "trace").get("trace_id"))
    fingerprint, former = fingerprint_of(event), fingerprint_of(event, with_variables=False)
    return Failure(
        title=title or first_line(message_of(event)) or text(event, "transaction") or "An event with no message",
        fingerprint=fingerprint,
        former_fingerprint=[] if former == fingerprint else former,
        payload=event,
        occurred_at=moment(event.get("timestamp")),
        event_id=normal_id(event.get("event_id")) or normal_id(envelope_id),
        trace_ids=[trace_id] if trace_id else [],
    )


def fingerprint_of(event: dict[str, Any], *, with_variables: bool = True) -> list[str]:
    """The sender's own fingerprint; else each exception's type, message and place; else the message's template."""
    own = [
        found
        for exception in exceptions_of(event)
        for found in (text(exception, "type"), shape_of(text(exception, "value")), place_of(exception))
        if found
    ]
    if not own:
        template = text(part(event, "logentry"), "message") or message_of(event)
        own = [found for found in (text(event, "logger"), shape_of(template) or text(event, "transaction")) if found]
    given = event.get("fingerprint")
    if not isinstance(given, list) or not given:
        return own or ["event"]
    values = {"default": own}
    if with_variables:
        values |= {name: [value or f"no {name}"] for name, value in variables_of(event).items()}

    def resolved(item: str) -> list[str]:
        name = found[1] if (found := VARIABLE.fullmatch(item)) else ""
        return values.get(name, [f"no {name}" if with_variables and name.startswith("tags.") else item])

    return [found for item in given for found in resolved(str(item))]


def variables_of(event: dict[str, Any]) -> dict[str, str]:
    """What Sentry's fingerprint variables stand for. Those of the exception and the stack have a short name too."""
    exception = (exceptions_of(event) or [{}])[-1]
    threads = _listed(event.get("threads"))
    holders = [exception, event, *(thread for thread in threads if thread.get("crashed") or len(threads) == 1)]
    frame = innermost(next(filter(None, map(frames_of, holders)), []))
    of_failure = {
        "error.type": text(exception, "type"),
        "error.value": text(exception, "value"),
        "stack.function": text(frame, "function"),
        "stack.module": text(frame, "module"),
        "stack.package": re.split(r"[/\\]", text(frame, "package"))[-1],
        "stack.abs_path": text(frame, "abs_path") or text(frame, "filename"),
        "stack.filename": text(frame, "filename") or text(frame, "abs_path"),
    }
    given = event.get("tags")
    pairs = given.items() if isinstance(given, dict) else given if isinstance(given, list) else ()
    tags = {name: text(event, name.removeprefix("sentry:")) for name in FIELDS_THAT_ARE_TAGS}
    for pair in pairs:
        match pair:
            case [name, value] | {"key": name, "value": value} if value is not None:
                tags[str(name)] = str(value)
    return {
        **of_failure,
        **{name.partition(".")[2]: value for name, value in of_failure.items()},
        **{f"tags.{name}": value for name, value in tags.items()},
        "path": of_failure["stack.abs_path"],
        "transaction": text(event, "transaction"),
        "logger": text(event, "logger"),
        "level": text(event, "level") or "error",
        "message": message_of(event) or of_failure["error.value"],
    }


def innermost(frames: list[dict[str, Any]]) -> dict[str, Any]:
    """The application's own, if any is."""
    return next((frame for frame in reversed(frames) if frame.get("in_app")), frames[-1] if frames else {})


def place_of(exception: dict[str, Any]) -> str:
    """The function, and not its line, which moves with every edit."""
    frame = innermost(frames_of(exception))
    return " in ".join(filter(None, (text(frame, "function"), text(frame, "module") or text(frame, "filename"))))


def exceptions_of(event: dict[str, Any]) -> list[dict[str, Any]]:
    """Oldest first, so the last is the one that was reported."""
    return _listed(event.get("exception"))


def _listed(given: Any) -> list[dict[str, Any]]:
    return objects_in(given.get("values", [given]) if isinstance(given, dict) else given)


def frames_of(exception: dict[str, Any]) -> list[dict[str, Any]]:
    return objects_in(part(exception, "stacktrace").get("frames"))


def message_of(event: dict[str, Any]) -> str:
    entry = part(event, "logentry") or part(event, "message")
    return text(entry, "formatted") or text(entry, "message") or text(event, "message")


def normal_id(given: Any) -> str | None:
    found = given.replace("-", "").lower() if isinstance(given, str) else ""
    return found if ID.fullmatch(found) else None


def objects_in(given: Any) -> list[dict[str, Any]]:
    return [item for item in given if isinstance(item, dict)] if isinstance(given, list) else []


def part(parent: dict[str, Any], key: str) -> dict[str, Any]:
    """SDKs leave out, null or mistype almost any field, and the event is still worth keeping."""
    found = parent.get(key)
    return found if isinstance(found, dict) else {}


def text(parent: dict[str, Any], key: str) -> str:
    found = parent.get(key)
    return str(found) if isinstance(found, str | int | float) else ""
