"""What an importer returns, whatever the format. Nothing here is sanitized yet."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from faultcap.spec.common import Compression, Headers
from faultcap.spec.journal import Body

Format = Literal["har", "otlp", "jaeger", "junit", "vcr", "keploy", "sentry", "k6", "zap"]
CaseResult = Literal["passed", "failed", "error", "skipped"]


class Request(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    method: str
    """In capitals."""
    url: str
    """Absolute, with its query string."""
    headers: Headers = {}
    """Without HTTP/2's pseudo-headers. Cookies are here, as `cookie`."""
    body: Body = Body()
    rebuilt: bool = False
    """The file held only the fields of a form, and the body was put together from them."""
    compressed: Compression | None = None
    """How the body was sent. `body` is already decompressed."""
    latin1_headers: list[str] = []
    """Those that were not sent as UTF-8. Each of their characters was one byte."""
    damage: str = ""
    """Why the body is not what was sent, as the rest of a sentence."""


class Response(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: int
    headers: Headers = {}
    body: Body = Body()
    """Already decompressed, so `content-encoding` is gone. One that was not captured is `missing`, not empty."""


class Exchange(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    request: Request
    response: Response | None = None
    """None if the client never saw an answer."""
    error: str = ""
    """Why there was no answer, if the file says."""
    started_at: datetime | None = None
    duration_ms: float | None = None
    kind: str = ""
    """What the producer calls it, in lower case: a browser's `xhr`, `document` or `image`, or Keploy's `mock`."""
    messages: list[Body] = []
    """What the server sent, if this opened a WebSocket."""


class Recording(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    exchanges: list[Exchange] = []
    """In the order in which they began."""
    creator: str = ""
    """The program that made it, such as `WebInspector 537.36`."""
    dropped: int = 0
    """Exchanges known to be missing: broken entries, or ones that capture had to let go."""


class Failure(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One reported failure. In a store it becomes an occurrence."""

    title: str
    fingerprint: list[str]
    """Failures with equal fingerprints are the same anomaly. It holds no id, count or time."""
    payload: Any = None
    """Plain JSON: the event, the failing test, the alert."""
    occurred_at: datetime | None = None
    event_id: str | None = None
    """The sender's own id, by which a second delivery is known."""
    trace_ids: list[str] = []
    exchange: int | None = None
    """The index in the recording of the exchange that failed."""
    former_fingerprint: list[str] = []
    """The coarser one that format 1 gave it, if that differs."""


class SpanEvent(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    at_ns: int = 0
    attributes: dict[str, Any] = {}


class Span(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    span_id: str
    """Lower-case hex, as every id."""
    parent_id: str | None = None
    name: str = ""
    service: str = ""
    kind: str = ""
    start_ns: int = 0
    end_ns: int = 0
    error: bool = False
    message: str = ""
    attributes: dict[str, Any] = {}
    events: list[SpanEvent] = []


class Trace(msgspec.Struct, frozen=True, kw_only=True):
    trace_id: str
    spans: list[Span]


class Case(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a tool judged: a JUnit test case, a k6 threshold or check, a ZAP alert, a Schemathesis check."""

    name: str
    result: CaseResult
    suite: str = ""
    message: str = ""
    detail: str = ""
    seconds: float | None = None
    flaky: bool = False
    """It passed in the end; `detail` holds the attempts that failed."""
    risk: int | None = None
    """Of a ZAP alert: 0 is informational, 3 is high."""


class Imported(msgspec.Struct, kw_only=True, omit_defaults=True):
    """All that was read from one file."""

    format: Format
    counts: dict[str, int] = {}
    warnings: list[str] = []
    """Each names a place in the file and never quotes its content."""
    recording: Recording | None = None
    failures: list[Failure] = []
    traces: list[Trace] = []
    cases: list[Case] = []
