"""A recording as a HAR 1.2 file."""

from http.client import responses
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

import faultcap
from faultcap.compression import compress
from faultcap.importers.traffic.exchanges import header
from faultcap.importers.types import Exchange, Recording, Request, Response
from faultcap.spec.common import Headers
from faultcap.spec.journal import Body

UNMEASURED = {"httpVersion": "HTTP/1.1", "cookies": [], "headersSize": -1}


def har_of(recording: Recording) -> bytes:
    log: dict[str, Any] = {
        "version": "1.2",
        "creator": {"name": "faultcap record", "version": faultcap.__version__},
        "entries": [_entry(exchange) for exchange in recording.exchanges],
    }
    if recording.dropped:
        log["_dropped"] = recording.dropped
    return msgspec.json.format(msgspec.json.encode({"log": log}), indent=1) + b"\n"


def _entry(exchange: Exchange) -> dict[str, Any]:
    took = round(exchange.duration_ms or 0, 3)
    entry: dict[str, Any] = {
        "startedDateTime": exchange.started_at,
        "time": took,
        "request": _request(exchange.request),
        "response": _response(exchange.response or Response(status=0), exchange.error),
        "cache": {},
        "timings": {"send": 0, "wait": took, "receive": 0},
    }
    if exchange.kind:
        entry["_resourceType"] = exchange.kind
    if exchange.messages:
        entry["_webSocketMessages"] = [
            {"type": "receive", "opcode": 2 if message.base64 else 1, "data": message.text}
            for message in exchange.messages
        ]
    return entry


def _request(request: Request) -> dict[str, Any]:
    query = parse_qsl(urlsplit(request.url).query, keep_blank_values=True)
    headers, body = dict(request.headers), request.body
    if request.compressed:
        headers["content-encoding"] = [request.compressed]
        body = Body.of(compress(body.data, request.compressed)) if body.base64 and not body.missing else body
    elif "content-length" in headers and not body.missing:
        # Removing secrets changed it, and a reader takes a wrong length for damage.
        headers["content-length"] = [str(len(body.data))]
    written = {
        "method": request.method,
        "url": request.url,
        "headers": [
            pair | {"_latin1": True} if pair["name"] in request.latin1_headers else pair for pair in _pairs(headers)
        ],
        "queryString": [{"name": name, "value": value} for name, value in query],
        "bodySize": len(body.data),
        **UNMEASURED,
    }
    if body != Body():
        written["postData"] = _content(body, headers)
    return written


def _response(response: Response, error: str) -> dict[str, Any]:
    size = -1 if response.body.missing == "omitted" else len(response.body.data)
    written = {
        "status": response.status,
        "statusText": responses.get(response.status, ""),
        "headers": _pairs(response.headers),
        "content": {"size": size, **_content(response.body, response.headers)},
        "redirectURL": header(response.headers, "location"),
        "bodySize": -1,
        **UNMEASURED,
    }
    return written | {"_error": error} if error else written


def _content(body: Body, headers: Headers) -> dict[str, Any]:
    content: dict[str, Any] = {"mimeType": header(headers, "content-type")}
    if body.missing != "omitted":
        content["text"] = body.text
    if body.base64:
        content["encoding"] = "base64"
    if body.missing == "truncated":
        content["_truncated"] = True
    return content


def _pairs(headers: Headers) -> list[dict[str, Any]]:
    return [{"name": name, "value": value} for name, values in headers.items() for value in values]
