"""What the readers of traces share: ids, and which spans count as failures."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from faultcap.importers.source import Broken
from faultcap.importers.traffic.exchanges import from_base64
from faultcap.importers.types import Failure, Format, Imported, Span, Trace
from faultcap.importers.values import heading, moment, shape_of

HEX = re.compile(r"[0-9a-fA-F]+")
TRACE_DIGITS = 32
SPAN_DIGITS = 16
MOST_LEVELS = 50
MOST_EXCEPTIONS = 10
STATUS_NAMES = ("http.response.status_code", "http.status_code", "rpc.grpc.status_code", "db.response.status_code")
URL_HOST = re.compile(r"\w+://(?:[^/?#]*@)?(\[[^]]*\]|[^/?#:]*)")
CIRCUMSTANCES = {"error.type": "{}", "status": "status {}", "server.address": "from {}"}


class Thrown(NamedTuple):
    """An exception, as the attributes of a span's event or of a log record give it."""

    type: str = ""
    message: str = ""
    stack: str = ""

    @classmethod
    def of(cls, attributes: dict[str, Any]) -> "Thrown":
        return cls(*(str(attributes.get(f"exception.{part}") or "") for part in ("type", "message", "stacktrace")))

    @property
    def identity(self) -> tuple[str, str]:
        """Its stack grows on the way up."""
        return self.type, self.message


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
    failures = [failure_of(trace, *origin) for trace in traces for origin in origins_of_errors(trace)]
    return Imported(format=format, counts=counts, traces=traces, failures=failures)


def origins_of_errors(trace: Trace) -> list[tuple[Span, Thrown]]:
    """An error marks each span on its way up, so a parent is a failure only for an exception of its own."""
    errors = [span for span in trace.spans if span.error]
    parent_of = {span.span_id: span.parent_id for span in trace.spans}
    passed_up = set()
    for span in errors:
        for thrown in thrown_in(span)[:MOST_EXCEPTIONS]:
            above = span.parent_id
            for _ in range(MOST_LEVELS):
                if above is None or (above, thrown.identity) in passed_up:
                    break
                passed_up.add((above, thrown.identity))
                above = parent_of.get(above)
    parents, origins = {span.parent_id for span in errors}, []
    for span in errors:
        if span.span_id not in parents:
            origins.append(_with_its_first(span))
        elif own := [each for each in thrown_in(span) if (span.span_id, each.identity) not in passed_up]:
            origins.append((span, own[0]))
    return origins or [_with_its_first(span) for span in errors]


def thrown_in(span: Span) -> list[Thrown]:
    return [Thrown.of(event.attributes) for event in span.events if event.name == "exception"]


def _with_its_first(span: Span) -> tuple[Span, Thrown]:
    return span, next(iter(thrown_in(span)), Thrown())


def circumstances_of(span: Span, exception_type: str) -> dict[str, str]:
    """What tells apart failed spans of one name, under today's attribute names or their older ones."""

    def first(*names: str) -> str:
        return next((str(span.attributes[name]) for name in names if span.attributes.get(name) not in (None, "")), "")

    status, error = first(*STATUS_NAMES), first("error.type")
    in_url = URL_HOST.match(first("url.full", "http.url"))
    host = first("server.address", "net.peer.name") or (in_url[1] if in_url else "")
    found = {
        "error.type": "" if error == status or error.rpartition(".")[2] == exception_type.rpartition(".")[2] else error,
        "status": status,
        # A server's own address says which of its names or machines was asked, not what failed.
        "server.address": "" if span.kind == "server" else host.lower(),
    }
    return {name: value for name, value in found.items() if value}


def failure_of(trace: Trace, span: Span, thrown: Thrown) -> Failure:
    kind, message = thrown.type, thrown.message or span.message
    where = f"{span.name or 'A span'} failed" + (f" in {span.service}" if span.service else "")
    circumstances = circumstances_of(span, kind)
    said = " ".join(CIRCUMSTANCES[name].format(value) for name, value in circumstances.items())
    cause = heading(kind, message) if kind else heading(said, message)
    former = [part for part in (span.service, shape_of(span.name), kind, shape_of(message)) if part] or ["span"]
    payload = {
        "expected": "A span with no error",
        "observed": heading(said, kind, message) or where,
        "span_id": span.span_id,
        "circumstances": circumstances,
        "detail": thrown.stack,
    }
    return Failure(
        title=heading(where, cause),
        fingerprint=[*former, *(f"{name} {value}" for name, value in circumstances.items())],
        former_fingerprint=former if circumstances else [],
        payload={name: value for name, value in payload.items() if value},
        occurred_at=moment(span.start_ns // 1000 / 1e6),
        event_id=f"{trace.trace_id}-{span.span_id}",
        trace_ids=[trace.trace_id],
    )
