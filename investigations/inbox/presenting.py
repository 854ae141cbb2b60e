"""What the anomaly and trace pages say about an occurrence, decided here so that the templates only print it."""

from dataclasses import dataclass
from typing import Any

import msgspec

from faultcap.importers.telemetry import sentry
from faultcap.importers.types import Recording, Request, Response, Span
from investigations.anomalies.contents import Coverage, Details

LONGEST_SHOWN = 200_000
MOST_FRAMES = 60
MOST_SPANS = 1000
REQUESTS_BEFORE, REQUESTS_SHOWN = 80, 100
DEEPEST_INDENT = 8
CHART_WIDTH = 240


@dataclass(frozen=True)
class Verdict:
    """How far the capture can carry a reproduction."""

    label: str
    tone: str
    sentences: list[str]


@dataclass(frozen=True)
class Frame:
    place: str
    code: str
    in_app: bool


@dataclass(frozen=True)
class Raised:
    heading: str
    frames: list[Frame]


@dataclass(frozen=True)
class SpanRow:
    span: Span
    indent: str
    milliseconds: float
    x: float
    width: float


def coverage_verdict(coverage: Coverage, *, has_recipe: bool = False, recording_state: str = "live") -> Verdict:
    if has_recipe:
        return Verdict("recipe", "plain", ["It comes with a recipe that rebuilds its pre-state."])
    if not coverage.requests or recording_state != "live":
        why = f"Its recording is {recording_state}" if coverage.requests else "It holds no recorded requests"
        return Verdict(
            "contextual evidence", "unknown", [f"{why}, so no pre-state can be rebuilt from it alone.", *coverage.gaps]
        )
    if coverage.gaps:
        return Verdict("capture incomplete", "warn", [f"Requests captured: {coverage.requests:,}.", *coverage.gaps])
    return Verdict("recording", "plain", [f"{coverage.requests:,} of {coverage.requests:,} requests captured."])


def expected_and_observed(details: Details) -> tuple[str, str]:
    payload = details.payload if isinstance(details.payload, dict) else {}
    expected = payload.get("expected", "No error" if sentry.exceptions_of(payload) else "")
    return as_text(expected, indent=0), as_text(payload.get("observed", details.title), indent=0)


def as_text(value: Any, indent: int = 2) -> str:
    text = value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    return text if len(text) <= LONGEST_SHOWN else f"{text[:LONGEST_SHOWN]}\n… The API gives the rest."


def raised_in(payload: Any) -> list[Raised]:
    """A Sentry event's exceptions, the reported one first, each with its innermost frame first."""
    exceptions = sentry.exceptions_of(payload) if isinstance(payload, dict) else []
    return [
        Raised(
            ": ".join(filter(None, (sentry.text(exception, "type"), sentry.text(exception, "value")))),
            [_frame(frame) for frame in reversed(sentry.frames_of(exception)[-MOST_FRAMES:])],
        )
        for exception in reversed(exceptions[-10:])
    ]


def _frame(frame: dict[str, Any]) -> Frame:
    file = ":".join(
        filter(None, (sentry.text(frame, "filename") or sentry.text(frame, "module"), sentry.text(frame, "lineno")))
    )
    place = " in ".join(filter(None, (sentry.text(frame, "function"), file)))
    return Frame(place, sentry.text(frame, "context_line").strip(), bool(frame.get("in_app")))


def as_http(message: Request | Response) -> str:
    start = f"{message.method} {message.url}" if isinstance(message, Request) else str(message.status)
    head = "\n".join([start, *(f"{name}: {value}" for name, values in message.headers.items() for value in values)])
    body = message.body
    text = f"({len(body.data):,} bytes that are not text)" if body.base64 else body.text
    return "\n\n".join(filter(None, (head, text, body.missing and f"({body.missing})")))


def requests_around(recording: Recording, position: int | None) -> list[dict[str, Any]]:
    first = max((position or 0) - REQUESTS_BEFORE, 0)
    return [
        {"number": index + 1, "exchange": exchange, "failed": index == position}
        for index, exchange in enumerate(recording.exchanges[first : first + REQUESTS_SHOWN], first)
    ]


def span_rows(spans: list[Span]) -> list[SpanRow]:
    """Each span under its parent, whatever the clocks say."""
    ids = {span.span_id for span in spans}
    children: dict[str | None, list[Span]] = {}
    for span in spans:
        children.setdefault(span.parent_id if span.parent_id in ids else None, []).append(span)
    start = min((span.start_ns for span in spans if span.start_ns), default=0)
    scale = CHART_WIDTH / max(max(span.end_ns for span in spans) - start, 1)
    rows: list[SpanRow] = []
    waiting: list[tuple[Span, int]] = []
    while (waiting or children) and len(rows) < MOST_SPANS:
        # Spans that name each other as parent have no root, and are still shown.
        waiting = waiting or [
            (span, 0) for span in reversed(children.pop(None if None in children else next(iter(children))))
        ]
        span, depth = waiting.pop()
        took = max(span.end_ns - span.start_ns, 0)
        x = round(max(span.start_ns - start, 0) * scale, 1)
        rows.append(SpanRow(span, "· " * min(depth, DEEPEST_INDENT), took / 1e6, x, max(round(took * scale, 1), 1)))
        waiting += [(child, depth + 1) for child in reversed(children.pop(span.span_id, []))]
    return rows
