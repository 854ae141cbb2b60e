"""The routes that other tools' clients already speak: Sentry's events, and OTLP's traces and logs."""

import re
from collections.abc import Callable
from functools import wraps
from typing import IO, cast
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.request import Request

from faultcap.compression import read_at_most, start_of, within_limit
from faultcap.errors import Refusal
from faultcap.importers.source import Source
from faultcap.importers.telemetry import otlp_wire, sentry
from faultcap.importers.traffic.exchanges import from_base64
from faultcap.importers.types import Failure
from faultcap.limits import limit
from investigations.intake import reporting
from projects.actors import dsn
from projects.api.auth import BearerToken, Unauthorized, authenticate
from projects.api.encodings import decoded, readable
from projects.api.errors import error_response
from projects.errors import NotFound, as_refusal
from projects.models import Actor

DISCARDED_ITEM = re.compile(rb'\n\{[^\n]{0,1000}?"type" ?: ?"(?!event")')
# A DSN's key is no cookie, so letting a page on any origin send with it gives that page nothing new.
CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "Content-Type, Content-Encoding, X-Sentry-Auth",
    "Access-Control-Expose-Headers": "Retry-After",
}


class NotPost(Refusal):
    code = "method_not_allowed"
    status = 405

    def __init__(self) -> None:
        super().__init__("This route takes only POST.")


def _sentry_route(take: Callable[[HttpRequest, int], HttpResponse]) -> Callable[[HttpRequest, int], HttpResponse]:
    @csrf_exempt
    @wraps(take)
    def route(request: HttpRequest, number: int) -> HttpResponse:
        try:
            response = HttpResponse(status=204) if request.method == "OPTIONS" else take(request, number)
        except Exception as error:
            response = error_response(_refusal(error))
        for name, value in CORS.items():
            response[name] = value
        return response

    return route


@_sentry_route
def sentry_envelope(request: HttpRequest, number: int) -> HttpResponse:
    keys = dsn.keys_sent_with(request)
    # Before the body is read, wherever the key allows it.
    actor = _sender(keys, number) if keys or request.method != "POST" else None
    source = Source("The envelope", _envelope(request))
    keys |= _key_in_dsn(source, needed=actor is None)
    if actor is None or len(keys) > 1:
        actor = _sender(keys, number)
    return _take_events(source, sentry.read_envelope(source).failures, actor)


@_sentry_route
def sentry_store(request: HttpRequest, number: int) -> HttpResponse:
    """One bare event, as SDKs sent it before there were envelopes."""
    actor = _sender(dsn.keys_sent_with(request), number)
    data = _body(request)
    if deflated := from_base64(data.decode("latin-1")):  # The oldest send it so, with no header to say it.
        data = decoded(deflated, "deflate", "report_bytes")
    source = Source("The event", data)
    events = source.each("Event", [data], lambda event, _: sentry.event_in(event, source))
    failures = [sentry.failure_of(event) for event in events if event.get("type") != "transaction"]
    return _take_events(source, failures, actor)


def _take_events(source: Source, failures: list[Failure], actor: Actor) -> HttpResponse:
    if source.broken:
        raise source.invalid(source.warnings[0])
    reporting.report_events(failures, actor=actor)
    return JsonResponse({"id": failures[0].event_id} if failures else {})


def _envelope(request: HttpRequest) -> bytes:
    """Only one that shows an item to discard within a report's size is read past that size."""
    _require_post(request)
    encoding, most = request.headers.get("Content-Encoding", ""), limit("report_bytes")
    sent = request.read(most + 1)
    if len(sent) > most and (encoding or DISCARDED_ITEM.search(sent)):
        sent += read_at_most(cast(IO[bytes], request), limit("envelope_bytes") - most)
    with readable():
        data = start_of(within_limit(sent, "envelope_bytes", "The request"), encoding, most + 1)
    if len(data) > most and DISCARDED_ITEM.search(data, 0, most):
        data = decoded(sent, encoding, "envelope_bytes")
        sentry.check_size(Source("The envelope", data), "report_bytes")
        return data
    return within_limit(data, "report_bytes", "The request")


def _key_in_dsn(source: Source, *, needed: bool) -> set[str]:
    try:
        key = urlsplit(str(sentry.envelope_header(source).get("dsn") or "")).username
    except (Refusal, ValueError):
        if not needed:
            raise source.invalid(
                "It must start with a line that holds a JSON object, and any DSN must be a URL."
            ) from None
        return set()
    return {key} if key else set()


def _sender(keys: set[str], number: int) -> Actor:
    if len(keys) != 1:
        raise Unauthorized("Send one key, as in the DSN that `faultcap dsn --project NAME` prints.")
    actor = authenticate(next(iter(keys)), or_dsn_key=True)
    dsn.note_use_as_key(actor)  # Even if it is refused here, the SDK has sent it elsewhere.
    if actor.project.number != number:
        raise NotFound("project")
    actor.require_reporting()
    return actor


@csrf_exempt
def otlp(request: HttpRequest, signal: otlp_wire.Signal) -> HttpResponse:
    content_type = otlp_wire.PROTOBUF if request.content_type == otlp_wire.PROTOBUF else otlp_wire.JSON
    try:
        _, actor = BearerToken().authenticate(Request(request))
        actor.require_reporting()
        source = Source("The request", _body(request))
        refused = reporting.report_telemetry(otlp_wire.read_request(source, content_type, signal), actor=actor)
    except Exception as error:
        refusal = _refusal(error)
        response = error_response(refusal)
        response["Content-Type"] = content_type
        response.content = otlp_wire.refusal(refusal, content_type)
        return response
    erased = f"Some {signal.items.replace('_', ' ')} name someone who was erased."
    reasons = source.warnings[:1] + ([erased] if refused else [])
    answer = otlp_wire.answer(source.broken + refused, " ".join(reasons), content_type, signal)
    return HttpResponse(answer, content_type=content_type)


def _require_post(request: HttpRequest) -> None:
    if request.method != "POST":
        raise NotPost


def _body(request: HttpRequest) -> bytes:
    _require_post(request)
    sent = within_limit(request.read(limit("report_bytes") + 1), "report_bytes", "The request")
    return decoded(sent, request.headers.get("Content-Encoding", ""), "report_bytes")


def _refusal(error: Exception) -> Refusal:
    refusal = as_refusal(error)
    if refusal is None:
        raise error
    return refusal
