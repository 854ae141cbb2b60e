"""Cassettes of vcrpy, go-vcr, Ruby's VCR, Betamax and Schemathesis."""

from typing import Any

import msgspec

from faultcap.importers.source import Broken, Source, shaped
from faultcap.importers.traffic import cassette_yaml, exchanges
from faultcap.importers.traffic.exchanges import OMITTED, body_of, from_base64
from faultcap.importers.types import Case, CaseResult, Exchange, Imported, Response
from faultcap.importers.values import moment
from faultcap.spec.common import Headers
from faultcap.spec.journal import Body

CHECK_RESULTS: dict[str, CaseResult] = {"SUCCESS": "passed", "FAILURE": "failed", "SKIP": "skipped"}


class Status(msgspec.Struct):
    code: int


class VcrRequest(msgspec.Struct):
    method: str
    uri: str = ""
    url: str = ""
    headers: Any = None
    body: Any = None


class VcrResponse(msgspec.Struct):
    status: Status | str | int | None = None
    code: int | None = None
    status_code: int | None = None
    headers: Any = None
    body: Any = None
    content: Any = None
    elapsed: float | None = None
    truncated_from: int | None = None


class Check(msgspec.Struct):
    name: str
    status: str
    message: str | None = None


class Interaction(msgspec.Struct):
    request: VcrRequest
    response: VcrResponse | None = None
    recorded_at: Any = None
    checks: list[Check] | None = None


class Cassette(msgspec.Struct):
    interactions: list[Any] | None = None
    http_interactions: list[Any] | None = None
    recorded_with: str = ""


def recognises(source: Source) -> bool:
    return bool(source.keys & {"interactions", "http_interactions"})


def read(source: Source) -> Imported:
    cassettes = shaped(cassette_yaml.documents(source), list[Cassette])
    given = [item for cassette in cassettes for item in cassette.interactions or cassette.http_interactions or ()]
    found = source.each("Interaction", given, lambda item, _: interaction_of(shaped(item, Interaction)))
    checks_of = {id(exchange): checks for exchange, checks in found}
    creator = " ".join(cassette.recorded_with for cassette in cassettes[:1])
    recording = exchanges.recording_of([exchange for exchange, _ in found], creator=creator, dropped=source.broken)
    failures = []
    for index, exchange in enumerate(recording.exchanges):
        failed = {check.name for check in checks_of[id(exchange)] if check.status == "FAILURE"}
        if exchange.response and (failed or exchange.response.status >= 500):
            failures.append(exchanges.failure_at(index, exchange, exchange.response, failed))
    cases = [case_of(check, exchange) for exchange, checks in found for check in checks]
    return Imported(
        format="vcr", counts={"interactions": len(found)}, recording=recording, failures=failures, cases=cases
    )


def case_of(check: Check, exchange: Exchange) -> Case:
    result = CHECK_RESULTS.get(check.status, "error")
    return Case(name=check.name, suite=exchanges.route_of(exchange.request), result=result, message=check.message or "")


def interaction_of(given: Interaction) -> tuple[Exchange, list[Check]]:
    url = given.request.uri or given.request.url
    if not url:
        raise Broken("its request has no URL")
    elapsed = given.response.elapsed if given.response else None
    exchange = Exchange(
        request=exchanges.request_of(
            given.request.method, url, headers_of(given.request.headers), content_of(given.request.body)
        ),
        response=response_of(given.response) if given.response else None,
        started_at=moment(given.recorded_at),
        duration_ms=elapsed * 1000 if elapsed is not None and 0 <= elapsed < 1e9 else None,
    )
    return exchange, given.checks or []


def response_of(given: VcrResponse) -> Response | None:
    code = given.status.code if isinstance(given.status, Status) else given.code or given.status_code or given.status
    status = shaped(code, int)
    if not exchanges.answered(status):
        return None
    headers = headers_of(given.headers)
    content = given.content if given.body is None else given.body
    body = body_from(content, headers, truncated=given.truncated_from is not None)
    return Response(status=status, headers=headers, body=body)


def headers_of(given: Any) -> Headers:
    """From a mapping or, in old cassettes, a list of pairs. A value is one text or a list of them."""
    pairs = given.items() if isinstance(given, dict) else shaped(given or [], list[tuple[str, Any]])
    return exchanges.headers_of(
        (name, text_of(value)) for name, values in pairs for value in (values if isinstance(values, list) else [values])
    )


def text_of(value: Any) -> str:
    if isinstance(value, dict | list):
        raise Broken("a header's value is not text")
    return value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)


def body_from(given: Any, headers: Headers, *, truncated: bool = False) -> Body:
    content = content_of(given)
    return OMITTED if content is None else body_of(content, headers, truncated=truncated)


def content_of(given: Any) -> str | bytes | None:
    """None for a body that was not kept, such as an open file."""
    if isinstance(given, dict) and given.get("base64_string"):
        given = from_base64(text_of(given["base64_string"]))
        if given is None:
            raise Broken("its base64_string is not base64")
    elif isinstance(given, dict) and given.keys() & {"string", "base64_string"}:
        given = given.get("string")
    return (given or "") if isinstance(given, str | bytes | None) else None
