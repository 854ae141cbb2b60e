"""Errors, as a page or in the API's shape according to who asked."""

from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from faultcap.errors import Refusal
from projects.api.errors import error_response
from projects.errors import Forbidden, NotFound

TITLES = {403: "Not allowed", 404: "Not found", 409: "Not yet", 410: "No longer here", 413: "Too large"}


def refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if request.path.startswith(("/api/", "/v1/")):
        return error_response(refusal)
    context = {"title": TITLES.get(refusal.status, "That was not done"), "detail": refusal.detail}
    if refusal.status == 500:  # Without the request, whose session may be what failed.
        return HttpResponse(render_to_string("error.html", context), status=500)
    template = "components/refusal.html" if request.headers.get("HX-Request") else "error.html"
    response = render(request, template, context, status=refusal.status)
    if request.method == "GET" and urlsplit(request.headers.get("HX-Current-URL", "")).path == request.path:
        # The page asked for a part of itself. If it has been erased or closed, the rest must leave the screen too.
        response["HX-Refresh"] = "true"
    return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "The request is malformed, or names a host other than the one in FAULTCAP_URL."
    return refused(request, Refusal(detail, code="invalid_request"))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refused(request, Forbidden("You may not do this. Ask an admin of the project."))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refused(request, Forbidden("This form has expired or came from another site. Reload it and try again."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refused(request, NotFound())


def server_error(request: HttpRequest) -> HttpResponse:
    refusal = Refusal("Faultcap met a fault of its own. The server's log says where.", code="internal_error")
    refusal.status = 500
    return refused(request, refusal)
