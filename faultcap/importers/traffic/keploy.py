"""Keploy's test cases and mocks. Only HTTP ones become exchanges; `curl`, which repeats the request, is dropped."""

from collections import Counter
from typing import Any

import msgspec

from faultcap.importers.source import Source, shaped
from faultcap.importers.traffic import cassette_yaml, exchanges
from faultcap.importers.traffic.vcr import body_from, content_of, headers_of
from faultcap.importers.types import Exchange, Imported, Request, Response
from faultcap.importers.values import moment

KNOWN_KINDS = {"gRPC", "Mongo", "Redis", "Postgres", "PostgresV2", "MySQL", "SQL", "Generic", "DNS"}


class KeployRequest(msgspec.Struct):
    method: str
    url: str
    header: Any = None
    body: Any = None
    timestamp: Any = None


class KeployResponse(msgspec.Struct):
    status_code: int
    header: Any = None
    body: Any = None
    timestamp: Any = None


class Http(msgspec.Struct):
    req: KeployRequest
    resp: KeployResponse | None = None
    metadata: dict[str, Any] | None = None


class Document(msgspec.Struct):
    kind: str
    spec: dict[str, Any]
    name: str = ""


def recognises(source: Source) -> bool:
    return {"version", "kind", "spec"} <= source.keys and b"keploy" in source.data


def read(source: Source) -> Imported:
    found = source.each("Document", cassette_yaml.documents(source), lambda item, _: read_one(shaped(item, Document)))
    for kind, count in Counter(item for item in found if isinstance(item, str)).items():
        source.warn(f"Only HTTP can be replayed, so {kind} documents were counted and not read: {count}.")
    http = [item for item in found if isinstance(item, Exchange)]
    recording = exchanges.recording_of(http, creator="Keploy", dropped=source.broken)
    return Imported(
        format="keploy",
        counts={"interactions": len(found), "http": len(http)},
        recording=recording if http else None,
        failures=exchanges.server_errors(recording),
    )


def read_one(document: Document) -> Exchange | str:
    """The exchange, or the name of a kind that has none."""
    if document.kind.lower() != "http":
        return document.kind if document.kind in KNOWN_KINDS else "other"
    spec = shaped(document.spec, Http)
    mock = document.name.startswith("mock") or (spec.metadata or {}).get("type") == "HTTP_CLIENT"
    began, ended = moment(spec.req.timestamp), moment(spec.resp.timestamp if spec.resp else None)
    return Exchange(
        request=request_of(spec.req),
        response=response_of(spec.resp) if spec.resp and exchanges.answered(spec.resp.status_code) else None,
        started_at=began,
        duration_ms=(ended - began).total_seconds() * 1000 if began and ended and ended >= began else None,
        kind="mock" if mock else "",
    )


def request_of(given: KeployRequest) -> Request:
    headers = headers_of(given.header)
    # A mock keeps only the path of the call that it answers.
    origin = f"http://{exchanges.header(headers, 'host') or 'unknown.invalid'}" if given.url.startswith("/") else ""
    return exchanges.request_of(given.method, origin + given.url, headers, content_of(given.body))


def response_of(given: KeployResponse) -> Response:
    headers = headers_of(given.header)
    body = body_from(given.body, headers)
    return Response(status=given.status_code, headers=headers, body=body)
