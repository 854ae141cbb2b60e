"""What holds for every request, whichever view answers it."""

import logging
import time
from collections.abc import Callable

from django.core.signals import got_request_exception
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.middleware.common import CommonMiddleware

from faultcap.errors import Refusal
from faultcap.limits import limit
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
