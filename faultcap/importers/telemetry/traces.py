"""What the readers of traces share: ids, and which spans count as failures."""

import re
from collections.abc import Iterable

from faultcap.importers.source import Broken
from faultcap.importers.traffic.exchanges import from_base64
from faultcap.importers.types import Failure, Format, Imported, Span, Trace
from faultcap.importers.values import heading, moment, shape_of

HEX = re.compile(r"[0-9a-fA-F]+")
TRACE_DIGITS = 32
SPAN_DIGITS = 16


def hex_id(given: str, digits: int) -> str | None:
    """An id as lower-case hex, from hex (Jaeger drops leading zeros) or Tempo's base64. None if empty or all zero."""
    if not given:
        return None
    if HEX.fullmatch(given) and len(given) <= digits:
        found = given.lower().zfill(digits)
    else:
        found = (from_base64(given) or b"").hex()
    if len(found) != digits:
        raise Broken(f"an id is not {digits // 2} bytes of hex or base64")
    return found if found.strip("0") else None


def required_id(given: str, digits: int) -> str:
    found = hex_id(given, digits)
    if found is None:
        raise Broken("its trace id or span id is missing or all zero")
    return found


def imported(format: Format, spans: Iterable[tuple[str, Span]]) -> Imported:
    by_trace: dict[str, list[Span]] = {}
    for trace_id, span in spans:
        by_trace.setdefault(trace_id, []).append(span)
    traces = [Trace(trace_id=trace_id, spans=members) for trace_id, members in by_trace.items()]
    counts = {
        "spans": sum(len(trace.spans) for trace in traces),
        "traces": len(traces),
        "error_spans": sum(span.error for trace in traces for span in trace.spans),
    }
    failures = [failure_of(trace, span) for trace in traces for span in origins_of_errors(trace)]
    return Imported(format=format, counts=counts, traces=traces, failures=failures)


def origins_of_errors(trace: Trace) -> list[Span]:
    """An error marks each span that it passes on its way up, so only the deepest one is a failure of its own."""
    errors = [span for span in trace.spans if span.error]
    parents = {span.parent_id for span in errors}
    return [span for span in errors if span.span_id not in parents] or errors


def failure_of(trace: Trace, span: Span) -> Failure:
    raised = next((event.attributes for event in span.events if event.name == "exception"), {})
    kind = str(raised.get("exception.type", ""))
    message = str(raised.get("exception.message") or span.message)
    where = f"{span.name or 'A span'} failed" + (f" in {span.service}" if span.service else "")
    return Failure(
        title=heading(where, kind, message),
        fingerprint=[part for part in (span.service, shape_of(span.name), kind, shape_of(message)) if part] or ["span"],
        payload={
            "expected": "A span with no error",
            "observed": heading(kind, message) or where,
            "span_id": span.span_id,
        },
        occurred_at=moment(span.start_ns // 1000 / 1e6),
        event_id=f"{trace.trace_id}-{span.span_id}",
        trace_ids=[trace.trace_id],
    )
