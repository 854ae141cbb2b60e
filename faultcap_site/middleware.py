"""What holds for every request, whichever view answers it."""

import logging
import shutil
import time
from collections.abc import Callable

from django.core.handlers.wsgi import LimitedStream
from django.core.signals import got_request_exception
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware

from capsules.vault.blobs.storage import spool
from faultcap.errors import Refusal
from faultcap.limits import limit
from projects.actors import dsn
from projects.actors.tokens import actor_for_token
from projects.api.auth import bearer_secret
from projects.errors import as_refusal, too_large
from projects.pages.errors import refused

logger = logging.getLogger(__name__)
PROBES = ("/healthz", "/readyz", "/metrics")


class Guard:
    """Refuses what no view could use, answers a refusal with its status, and keeps every answer out of caches."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        started, problem = time.monotonic(), _unusable(request)
        response = refused(request, problem) if problem else self.get_response(request)
        response["Cache-Control"] = "no-store"
        ms = round((time.monotonic() - started) * 1000)
        logger.info("A request was answered.", extra={**_facts(request), "status": response.status_code, "ms": ms})
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = as_refusal(error)
        return refused(request, refusal) if refusal else None


class Chunked:
    """Gives a body of no stated length its length, since Django would read it as empty."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "chunked" not in request.META.get("HTTP_TRANSFER_ENCODING", "").lower():
            return self.get_response(request)
        secret = bearer_secret(request.headers.get("Authorization", ""))
        known = request.user.is_authenticated or actor_for_token(secret)
        # The most that anyone else may send is a Sentry envelope with its key inside. The view refuses the rest.
        has_key = actor_for_token(min(dsn.keys_sent_with(request), default=""), or_dsn_key=True)
        most = limit("upload_bytes" if known else "envelope_bytes" if has_key else "report_bytes")
        most = min(most, limit("upload_bytes"))
        with spool() as body:
            shutil.copyfileobj(LimitedStream(request.META["wsgi.input"], most + 1), body)
            request.META["CONTENT_LENGTH"] = str(body.tell())
            body.seek(0)
            request._stream = body  # type: ignore[assignment]
            problem = _unusable(request)
            return refused(request, problem) if problem else self.get_response(request)


class Common(CommonMiddleware):
    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        """A probe comes to the process's own address, which is no allowed host."""
        return None if request.path in PROBES else super().process_request(request)


@receiver(got_request_exception)
def log_fault(request: HttpRequest, **_: object) -> None:
    logger.exception("A request met a fault.", extra=_facts(request))


def _facts(request: HttpRequest) -> dict[str, str | None]:
    """The route's pattern, since a path or a query can hold a secret or a person."""
    return {"method": request.method, "route": request.resolver_match.route if request.resolver_match else None}


def _unusable(request: HttpRequest) -> Refusal | None:
    if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
        return Refusal("The address holds a NUL character. Remove it.", code="invalid_request")
    length = str(request.META.get("CONTENT_LENGTH", ""))
    if length.isdecimal() and int(length) > limit("upload_bytes"):
        return too_large("upload_bytes")
    return None
