"""The routes that other tools' clients already speak: Sentry's envelopes and OTLP's traces."""

import re
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.request import Request

from faultcap.compression import Undecodable, decompress, within_limit
from faultcap.errors import Refusal
from faultcap.importers.source import Source
from faultcap.importers.telemetry import otlp_wire, sentry
from faultcap.limits import limit
from investigations.intake import reporting
from projects.actors import dsn
from projects.api.auth import BearerToken, Unauthorized, authenticate
from projects.api.errors import error_response
from projects.errors import NotFound, as_refusal
from projects.models import Actor

SENTRY_KEY = re.compile(r"sentry_key=([^,\s]+)")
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


@csrf_exempt
def sentry_envelope(request: HttpRequest, number: int) -> HttpResponse:
    try:
        response = HttpResponse(status=204) if request.method == "OPTIONS" else _take_envelope(request, number)
    except Exception as error:
        response = error_response(_refusal(error))
    for name, value in CORS.items():
        response[name] = value
    return response


def _take_envelope(request: HttpRequest, number: int) -> HttpResponse:
    keys = {*SENTRY_KEY.findall(request.headers.get("X-Sentry-Auth", "")), *request.GET.getlist("sentry_key")}
    # Before the body is read, wherever the key allows it.
    actor = _sender(keys, number) if keys or request.method != "POST" else None
    source = Source("The envelope", _body(request))
    keys |= _key_in_dsn(source, needed=actor is None)
    if actor is None or len(keys) > 1:
        actor = _sender(keys, number)
    imported = sentry.read_envelope(source)
    if source.broken:
        raise source.invalid(source.warnings[0])
    reporting.report_events(imported.failures, actor=actor)
    return JsonResponse({"id": imported.failures[0].event_id} if imported.failures else {})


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
def otlp_traces(request: HttpRequest) -> HttpResponse:
    content_type = otlp_wire.PROTOBUF if request.content_type == otlp_wire.PROTOBUF else otlp_wire.JSON
    try:
        _, actor = BearerToken().authenticate(Request(request))
        actor.require_reporting()
        source = Source("The request", _body(request))
        imported = otlp_wire.read_request(source, content_type)
        refused = reporting.report_traces(imported, actor=actor)
    except Exception as error:
        refusal = _refusal(error)
        response = error_response(refusal)
        response["Content-Type"] = content_type
        response.content = otlp_wire.refusal(refusal, content_type)
        return response
    reasons = source.warnings[:1] + (["Some spans name someone who was erased."] if refused else [])
    answer = otlp_wire.answer(source.broken + refused, " ".join(reasons), content_type)
    return HttpResponse(answer, content_type=content_type)


def _body(request: HttpRequest) -> bytes:
    if request.method != "POST":
        raise NotPost
    data = within_limit(request.read(limit("report_bytes") + 1), "report_bytes", "The request")
    try:
        return decompress(data, request.headers.get("Content-Encoding", ""), "report_bytes", "The request")
    except Undecodable as problem:
        raise Refusal(f"The body {problem}.", code="invalid_encoding") from None


def _refusal(error: Exception) -> Refusal:
    refusal = as_refusal(error)
    if refusal is None:
        raise error
    return refusal
