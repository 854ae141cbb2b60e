"""Sentry events: on their own, as the SDKs and Sentry's "JSON" link give them, or in an envelope."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from faultcap.compression import within_limit
from faultcap.counting import at_most, check_json
from faultcap.importers.source import LINE, Broken, Source, shaped
from faultcap.importers.types import Failure, Imported
from faultcap.importers.values import first_line, heading, moment, shape_of

CONTENT_KEYS = {"exception", "logentry", "message", "breadcrumbs", "contexts", "transaction"}
SENDER_KEYS = {"event_id", "platform", "sdk"}
HEADER_KEYS = {"event_id", "dsn", "sdk", "sent_at", "trace"}
FIRST_ITEM = re.compile(rb'[^\n]*\n\{[^\n]*"type" ?:')
DEFAULT_FINGERPRINT = re.compile(r"\{\{ *default *\}\}")
ID = re.compile(r"[0-9a-f]{32}")


class ItemHeader(msgspec.Struct):
    type: str
    length: int | None = None


class Item(NamedTuple):
    type: str
    payload: bytes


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
    within_limit(source.data, "document_bytes", source.name)
    event_id = envelope_header(source).get("event_id")
    items = at_most(items_in(source), "envelope_items", source.name)
    payloads = [item.payload for item in items if item.type == "event"]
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
        yield Item(header.type, data[at:end])
        at = end + 1


def failure_of(event: dict[str, Any], envelope_id: Any = None) -> Failure:
    raised = exceptions_of(event)
    title = heading(text(raised[-1], "type"), text(raised[-1], "value")) if raised else ""
    trace_id = normal_id(part(part(event, "contexts"), "trace").get("trace_id"))
    return Failure(
        title=title or first_line(message_of(event)) or text(event, "transaction") or "An event with no message",
        fingerprint=fingerprint_of(event, raised),
        payload=event,
        occurred_at=moment(event.get("timestamp")),
        event_id=normal_id(event.get("event_id")) or normal_id(envelope_id),
        trace_ids=[trace_id] if trace_id else [],
    )


def fingerprint_of(event: dict[str, Any], raised: list[dict[str, Any]]) -> list[str]:
    """The sender's own fingerprint; else each exception's type, message and place; else the message's template."""
    own = [
        found
        for exception in raised
        for found in (text(exception, "type"), shape_of(text(exception, "value")), place_of(exception))
        if found
    ]
    if not own:
        template = text(part(event, "logentry"), "message") or message_of(event)
        own = [found for found in (text(event, "logger"), shape_of(template) or text(event, "transaction")) if found]
    given = event.get("fingerprint")
    if not isinstance(given, list) or not given:
        return own or ["event"]
    return [found for item in map(str, given) for found in (own if DEFAULT_FINGERPRINT.fullmatch(item) else [item])]


def place_of(exception: dict[str, Any]) -> str:
    """The application's innermost function. Not its line, which moves with every edit."""
    frames = frames_of(exception)
    frame = next((frame for frame in reversed(frames) if frame.get("in_app")), frames[-1] if frames else {})
    return " in ".join(filter(None, (text(frame, "function"), text(frame, "module") or text(frame, "filename"))))


def exceptions_of(event: dict[str, Any]) -> list[dict[str, Any]]:
    """Oldest first, so the last is the one that was reported."""
    given = event.get("exception")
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
