"""Traces as Jaeger's UI and query API give them."""

from typing import Annotated, Any

import msgspec

from faultcap.importers.source import Loose, Source, shaped
from faultcap.importers.telemetry import traces
from faultcap.importers.telemetry.traces import SPAN_DIGITS, TRACE_DIGITS, hex_id, required_id
from faultcap.importers.types import Imported, Span, SpanEvent

Microseconds = Annotated[int, msgspec.Meta(ge=0, le=2**52)]


class Tag(Loose):
    key: str
    value: Any = None


class Reference(Loose):
    ref_type: str = ""
    span_id: str = msgspec.field(default="", name="spanID")


class Log(Loose):
    timestamp: Microseconds = 0
    fields: list[Tag] | None = None


class JaegerSpan(Loose):
    trace_id: str = msgspec.field(name="traceID")
    span_id: str = msgspec.field(name="spanID")
    process_id: str = msgspec.field(default="", name="processID")
    operation_name: str = ""
    references: list[Reference] | None = None
    start_time: Microseconds = 0
    duration: Microseconds = 0
    tags: list[Tag] | None = None
    logs: list[Log] | None = None


class Process(Loose):
    service_name: str = ""


class JaegerTrace(Loose):
    spans: list[Any]
    processes: dict[str, Process] | None = None


def recognises(source: Source) -> bool:
    wrapped = "data" in source.keys and b'"spanID"' in source.data
    return source.is_json and (wrapped or {"traceID", "spans"} <= source.keys)


def read(source: Source) -> Imported:
    documents = shaped(source.documents(), list[dict[str, Any]])
    contents = [document.get("data", document) for document in documents]
    given = [trace for content in contents for trace in (content if isinstance(content, list) else [content])]
    found = source.each("Trace", given, lambda trace, _: shaped(trace, JaegerTrace))
    spans = [(trace.processes or {}, span) for trace in found for span in trace.spans]
    return traces.imported("jaeger", source.each("Span", spans, lambda item, _: span_of(*item)))


def span_of(processes: dict[str, Process], raw: Any) -> tuple[str, Span]:
    given = shaped(raw, JaegerSpan)
    tags = {tag.key: tag.value for tag in given.tags or ()}
    parents = sorted(given.references or (), key=lambda reference: reference.ref_type != "CHILD_OF")
    return required_id(given.trace_id, TRACE_DIGITS), Span(
        span_id=required_id(given.span_id, SPAN_DIGITS),
        parent_id=hex_id(parents[0].span_id, SPAN_DIGITS) if parents else None,
        name=given.operation_name,
        service=processes.get(given.process_id, Process()).service_name,
        kind=str(tags.get("span.kind", "")),
        start_ns=given.start_time * 1000,
        end_ns=(given.start_time + given.duration) * 1000,
        error=str(tags.get("error")).lower() == "true" or tags.get("otel.status_code") == "ERROR",
        message=str(tags.get("otel.status_description", "")),
        attributes=tags,
        events=[event_of(log) for log in given.logs or ()],
    )


def event_of(log: Log) -> SpanEvent:
    fields = {field.key: field.value for field in log.fields or ()}
    return SpanEvent(name=str(fields.pop("event", "")), at_ns=log.timestamp * 1000, attributes=fields)
