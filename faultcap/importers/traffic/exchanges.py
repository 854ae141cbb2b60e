"""What every reader of HTTP traffic shares: headers, bodies, order, and which exchanges count as failures."""

import base64
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import get_args
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from faultcap.compression import Undecodable, decompress
from faultcap.errors import LimitExceeded
from faultcap.importers.source import Broken
from faultcap.importers.types import Exchange, Failure, Recording, Request, Response
from faultcap.spec.common import Compression, Headers
from faultcap.spec.journal import Body

OMITTED = Body(missing="omitted")
METHOD = re.compile(r"[A-Za-z][A-Za-z_-]*")
ID_SEGMENT = re.compile(r"(?<=/)(?:[0-9]+|(?=[^/]*[0-9])[^/]{8,}|[^/]*(?:@|%40)[^/]*)(?=/|$)")
NOT_IN_FULL = "The server did not answer in full"
CUT_SHORT = re.compile(
    NOT_IN_FULL + "|INCOMPLETE_CHUNKED|LENGTH_MISMATCH|DECODING_FAILED|CONNECTION_(?:RESET|CLOSED)|PARTIAL_TRANSFER"
    "|HTTP2_PROTOCOL_ERROR"
)
CHARSET = re.compile(r"""charset=["']?((?:utf|iso|windows|cp|latin|shift|euc|gb|big5|koi)[\w-]*)""", re.I)
# A comma also stands in an Expires date and in some values, but there no cookie's name and = follow it.
BETWEEN_COOKIES = re.compile(r"\r?\n|,\s*(?=[!#$%&'*+.^`|~\w-]+=)")
TRACEPARENT = re.compile(r"(?:[0-9a-f]{2}-)?([0-9a-f]{32})-")


def headers_of(pairs: Iterable[tuple[str, str]]) -> Headers:
    headers: Headers = {}
    for name, value in pairs:
        if not name.startswith(":"):
            # Interned, since a long recording repeats nearly every header.
            name, value = sys.intern(name.lower()), sys.intern(value)
            headers.setdefault(name, []).extend(_cookies_in(value) if name == "set-cookie" else [value])
    return headers


def _cookies_in(joined: str) -> list[str]:
    """Some recorders join the Set-Cookie headers of an answer, with line breaks or with commas."""
    return [line for line in BETWEEN_COOKIES.split(joined) if line]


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


def request_of(
    method: str,
    url: str,
    headers: Headers,
    content: str | bytes | None,
    *,
    truncated: bool = False,
    latin1: Iterable[str] = (),
) -> Request:
    """With all that is known of how its body was sent. `content` is None if the body was not kept."""
    request = checked(Request(method=method.upper(), url=url, headers=headers, latin1_headers=sorted({*latin1})))
    if content is None:
        return replace(request, body=OMITTED)
    sent = declared_length(headers)
    data = _bytes_sent(content, headers, sent)
    encoding = header(headers, "content-encoding").strip().lower().removeprefix("x-")
    compressed = next((name for name in get_args(Compression) if name == encoding), None) if data else None
    if compressed and not truncated:
        try:
            decompress(data, compressed, "body_bytes", "A body")
        except LimitExceeded:
            return replace(request, body=OMITTED)
        except Undecodable:
            # Most producers store the body decompressed. Otherwise the client did send these bytes under that header.
            compressed = None if len(data) == sent or Body.of(data).base64 else compressed
    damage = ""
    if isinstance(content, str) and len(data) != sent:
        if "\ufffd" in content:
            damage = "was read as text by the recorder, which lost some of its bytes"
        elif sent and len(data) < sent and not encoding and not _is_json(data):
            damage = f"has {len(data):,} bytes in the recording, and had {sent:,} when it was sent"
    body = body_of(data, headers, truncated=truncated) if compressed else Body.of(data, truncated=truncated)
    return replace(request, body=body, compressed=compressed, damage=damage)


def declared_length(headers: Headers) -> int | None:
    length = header(headers, "content-length")
    return int(length) if length.isdecimal() and len(length) < 20 else None


def _bytes_sent(content: str | bytes, headers: Headers, sent: int | None) -> bytes:
    """A recorder turns a body into text by its charset or, as Firefox does, byte by byte."""
    if isinstance(content, bytes):
        return content
    data = content.encode(errors="replace")
    declared = CHARSET.findall(header(headers, "content-type"))
    for charset in [*declared, "latin-1"] if len(data) != sent else ():
        with suppress(LookupError, UnicodeError):
            if len(other := content.encode(charset)) == sent or (sent is None and charset in declared):
                return other
    return data


def _is_json(data: bytes) -> bool:
    """JSON that is whole was not cut by the recorder, though someone may have edited it."""
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True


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
