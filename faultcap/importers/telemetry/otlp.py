"""OpenTelemetry traces and logs in OTLP's JSON, with the liberties that Tempo and older exporters take."""

import hashlib
from typing import Annotated, Any

import msgspec

from faultcap.importers.source import Loose, Source, shaped
from faultcap.importers.telemetry import stacks, traces
from faultcap.importers.telemetry.traces import SPAN_DIGITS, TRACE_DIGITS, Thrown, hex_id, required_id
from faultcap.importers.types import Failure, Imported, Span, SpanEvent
from faultcap.importers.values import heading, moment, shape_of

KINDS = {1: "internal", 2: "server", 3: "client", 4: "producer", 5: "consumer"}
Nanoseconds = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Values(Loose):
    values: list[dict[str, Any]] = []


class AnyValue(Loose):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | str | None = None
    """Text for NaN and the infinities."""
    bytes_value: str | None = None
    array_value: Values | None = None
    kvlist_value: Values | None = None

    def plain(self) -> Any:
        if self.array_value:
            return [item.plain() for item in shaped(self.array_value.values, list[AnyValue])]
        if self.kvlist_value:
            return attributes_of(shaped(self.kvlist_value.values, list[Attribute]))
        scalars = (self.string_value, self.bool_value, self.int_value, self.double_value, self.bytes_value)
        return next((value for value in scalars if value is not None), None)


class Attribute(Loose):
    key: str = ""
    value: AnyValue | None = None


class Event(Loose):
    name: str = ""
    time_unix_nano: Nanoseconds = 0
    attributes: list[Attribute] | None = None


class Status(Loose):
    code: int | str = 0
    message: str = ""


class OtlpSpan(Loose):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    name: str = ""
    kind: int | str = 0
    start_time_unix_nano: Nanoseconds = 0
    end_time_unix_nano: Nanoseconds = 0
    attributes: list[Attribute] | None = None
    events: list[Event] | None = None
    status: Status | None = None


class LogRecord(Loose):
    time_unix_nano: Nanoseconds = 0
    observed_time_unix_nano: Nanoseconds = 0
    trace_id: str | None = None
    span_id: str | None = None
    body: AnyValue | None = None
    attributes: list[Attribute] | None = None


class Scope(Loose):
    spans: list[Any] | None = None
    log_records: list[Any] | None = None


class Resource(Loose):
    attributes: list[Attribute] | None = None


class Batch(Loose):
    resource: Resource | None = None
    scope_spans: list[Scope] | None = None
    instrumentation_library_spans: list[Scope] | None = None
    scope_logs: list[Scope] | None = None


class Export(Loose):
    resource_spans: list[Batch] | None = None
    batches: list[Batch] | None = None
    resource_logs: list[Batch] | None = None


def recognises(source: Source) -> bool:
    return source.is_json and bool(source.keys & {"resourceSpans", "batches", "resourceLogs"})


def read(source: Source) -> Imported:
    return read_exports(source, source.each("Document", source.documents(), lambda item, _: shaped(item, Export)))


def read_exports(source: Source, exports: list[Export]) -> Imported:
    given = [
        (service, span)
        for export in exports
        for batch in export.resource_spans or export.batches or ()
        for service in [service_of(batch)]
        for scope in batch.scope_spans or batch.instrumentation_library_spans or ()
        for span in scope.spans or ()
    ]
    imported = traces.imported("otlp", source.each("Span", given, lambda item, _: span_of(*item)))
    records = [
        (service, record)
        for export in exports
        for batch in export.resource_logs or ()
        for service in [service_of(batch)]
        for scope in batch.scope_logs or ()
        for record in scope.log_records or ()
    ]
    if logged := source.each("Log record", records, lambda item, _: failure_logged(*item)):
        imported.counts["log_records"] = len(logged)
        imported.failures += filter(None, logged)
    return imported


def service_of(batch: Batch) -> str:
    return str(attributes_of(batch.resource.attributes if batch.resource else None).get("service.name") or "")


def attributes_of(attributes: list[Attribute] | None) -> dict[str, Any]:
    return {item.key: item.value.plain() if item.value else None for item in attributes or ()}


def span_of(service: str, raw: Any) -> tuple[str, Span]:
    given = shaped(raw, OtlpSpan)
    status = given.status or Status()
    kind = KINDS.get(given.kind, "") if isinstance(given.kind, int) else given.kind.removeprefix("SPAN_KIND_").lower()
    return required_id(given.trace_id, TRACE_DIGITS), Span(
        span_id=required_id(given.span_id, SPAN_DIGITS),
        parent_id=hex_id(given.parent_span_id or "", SPAN_DIGITS),
        name=given.name,
        service=service,
        kind=kind if kind in KINDS.values() else "",
        start_ns=given.start_time_unix_nano,
        end_ns=given.end_time_unix_nano,
        error=status.code in (2, "2", "STATUS_CODE_ERROR"),
        message=status.message,
        attributes=attributes_of(given.attributes),
        events=[
            SpanEvent(name=event.name, at_ns=event.time_unix_nano, attributes=attributes_of(event.attributes))
            for event in given.events or ()
        ],
    )


def failure_logged(service: str, raw: Any) -> Failure | None:
    """None for a record that holds no exception."""
    record = shaped(raw, LogRecord)
    attributes = attributes_of(record.attributes)
    thrown = Thrown.of(attributes)
    if not any(thrown.identity):
        return None
    raised = next(stacks.raised_in_text(thrown.stack, thrown.type), None) if thrown.type else None
    place = " in ".join(filter(None, (raised.function, raised.file))) if raised else ""
    trace_id, at = hex_id(record.trace_id or "", TRACE_DIGITS), record.time_unix_nano or record.observed_time_unix_nano
    payload = {
        "expected": "No exception",
        "observed": heading(*thrown.identity),
        "detail": thrown.stack,
        "logged": record.body and record.body.plain(),
        "span_id": hex_id(record.span_id or "", SPAN_DIGITS),
        "attributes": {name: value for name, value in attributes.items() if not name.startswith("exception.")},
    }
    return Failure(
        title=heading(f"Logged in {service}" if service else "", *thrown.identity),
        fingerprint=[part for part in (service, thrown.type, shape_of(thrown.message), place) if part] or ["log"],
        payload={name: value for name, value in payload.items() if value},
        occurred_at=moment(at // 1000 / 1e6),
        # A record has no id, and an exporter sends a batch again when it misses the answer.
        event_id=hashlib.sha256(msgspec.json.encode([service, record])).hexdigest() if at else None,
        trace_ids=[trace_id] if trace_id else [],
    )
