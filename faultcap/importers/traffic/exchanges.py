"""What every reader of HTTP traffic shares: headers, bodies, order, and which exchanges count as failures."""

import base64
import re
import sys
from collections.abc import Iterable
from urllib.parse import urlsplit

from faultcap.compression import Undecodable, decompress
from faultcap.errors import LimitExceeded
from faultcap.importers.source import Broken
from faultcap.importers.types import Exchange, Failure, Recording, Request, Response
from faultcap.spec.common import Headers
from faultcap.spec.journal import Body

OMITTED = Body(missing="omitted")
METHOD = re.compile(r"[A-Za-z][A-Za-z_-]*")
ID_SEGMENT = re.compile(r"(?<=/)(?:[0-9]+|(?=[^/]*[0-9])[^/]{8,}|[^/]*(?:@|%40)[^/]*)(?=/|$)")
NOT_IN_FULL = "The server did not answer in full"
CUT_SHORT = re.compile(
    NOT_IN_FULL + "|INCOMPLETE_CHUNKED|LENGTH_MISMATCH|DECODING_FAILED|CONNECTION_(?:RESET|CLOSED)|PARTIAL_TRANSFER"
    "|HTTP2_PROTOCOL_ERROR"
)
TRACEPARENT = re.compile(r"(?:[0-9a-f]{2}-)?([0-9a-f]{32})-")


def headers_of(pairs: Iterable[tuple[str, str]]) -> Headers:
    headers: Headers = {}
    for name, value in pairs:
        if not name.startswith(":"):
            # Interned, since a long recording repeats nearly every header.
            name, value = sys.intern(name.lower()), sys.intern(value)
            if name in headers:
                headers[name].append(value)
            else:
                headers[name] = [value]
    return headers


def header(headers: Headers, name: str) -> str:
    return headers[name][0] if headers.get(name) else ""


def from_base64(text: str) -> bytes | None:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return None


def body_of(content: str | bytes, headers: Headers, *, truncated: bool = False) -> Body:
    """The decompressed body. The headers that described its encoding are taken out of `headers`."""
    encoding = header(headers, "content-encoding")
    if encoding:
        del headers["content-encoding"]
        headers.pop("content-length", None)
    if isinstance(content, str):
        return Body(content, missing="truncated" if truncated else None)
    if encoding and content:
        try:
            content = decompress(content, encoding, "body_bytes", "A body")
        except LimitExceeded:
            return OMITTED
        except Undecodable:
            # Most producers store the body decompressed, and leave the header as it was.
            if truncated:
                return OMITTED
    return Body.of(content, truncated=truncated)


def checked(request: Request) -> Request:
    if not METHOD.fullmatch(request.method):
        raise Broken("its method is not an HTTP method")
    try:
        urlsplit(request.url).port  # noqa: B018
    except ValueError:
        raise Broken("its URL is malformed") from None
    return request


def answered(status: int) -> bool:
    """Browsers write 0, and Playwright -1, for a request that got no answer."""
    if status > 0 and not 100 <= status <= 999:
        raise Broken("its status is not an HTTP status")
    return status > 0


def recording_of(exchanges: list[Exchange], *, creator: str, dropped: int) -> Recording:
    if all(exchange.started_at for exchange in exchanges):
        exchanges.sort(key=lambda exchange: exchange.started_at or 0)
    return Recording(exchanges=exchanges, creator=creator.strip(), dropped=dropped)


def route_of(request: Request) -> str:
    """The method and path, with the segments that look like ids masked."""
    return f"{request.method} {ID_SEGMENT.sub('*', urlsplit(request.url).path)}"


def trace_ids_of(request: Request) -> list[str]:
    found = TRACEPARENT.match(header(request.headers, "traceparent") or header(request.headers, "sentry-trace"))
    return [found[1]] if found else []


def failure_at(index: int, exchange: Exchange, response: Response, checks: Iterable[str] = ()) -> Failure:
    """`checks` names what the answer failed, where its status alone does not say."""
    request, failed = exchange.request, sorted(checks)
    title = f"{request.method} {urlsplit(request.url).path} answered {response.status}"
    expected = "A whole answer" if was_cut_short(exchange) else "A status below 500"
    title += ", cut short" if was_cut_short(exchange) else ""
    return Failure(
        title=f"{title} and failed {', '.join(failed)}" if failed else title,
        fingerprint=[route_of(request), f"status {response.status}", *failed],
        payload={"expected": f"To pass {', '.join(failed)}" if failed else expected, "observed": title},
        occurred_at=exchange.started_at,
        trace_ids=trace_ids_of(request),
        exchange=index,
    )


def was_cut_short(exchange: Exchange) -> bool:
    """Whether the server ended a good answer early. An event stream may end so, and a client may stop reading."""
    response = exchange.response
    if (
        response is None
        or not 200 <= response.status < 300
        or "event-stream" in header(response.headers, "content-type")
    ):
        return False
    return bool(CUT_SHORT.search(exchange.error))


def server_errors(recording: Recording) -> list[Failure]:
    return [
        failure_at(index, exchange, exchange.response)
        for index, exchange in enumerate(recording.exchanges)
        if exchange.response
        and (exchange.response.status >= 500 or was_cut_short(exchange))
        and exchange.kind != "mock"
    ]
