"""What holds for every request, whichever view answers it."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from faultcap.errors import Refusal
from faultcap.limits import limit
from projects.errors import as_refusal, too_large
from projects.pages.errors import refused


class Guard:
    """Refuses what no view could use, answers a refusal with its status, and keeps every answer out of caches."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        problem = _unusable(request)
        response = refused(request, problem) if problem else self.get_response(request)
        response["Cache-Control"] = "no-store"
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = as_refusal(error)
        return refused(request, refusal) if refusal else None


def _unusable(request: HttpRequest) -> Refusal | None:
    if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
        return Refusal("The address holds a NUL character. Remove it.", code="invalid_request")
    length = str(request.META.get("CONTENT_LENGTH", ""))
    if length.isdecimal() and int(length) > limit("upload_bytes"):
        return too_large("upload_bytes")
    return None
