"""Every API error has one shape: `{error, detail}`."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import JsonResponse
from rest_framework import exceptions

from faultcap.errors import Refusal
from projects.errors import as_refusal


def error_response(refusal: Refusal) -> JsonResponse:
    response = JsonResponse({"error": refusal.code, "detail": refusal.detail}, status=refusal.status)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if refusal.status in (429, 503):
        response["Retry-After"] = getattr(refusal, "retry_after", 5)
    return response


def handle(error: Exception, context: dict[str, Any]) -> JsonResponse | None:
    refusal = as_refusal(error) or _from_framework(error)
    return error_response(refusal) if refusal else None


def _from_framework(error: Exception) -> Refusal | None:
    if isinstance(error, exceptions.ValidationError):
        return Refusal(" ".join(_problems(error.detail)), code="invalid_request")
    if isinstance(error, SuspiciousOperation):
        return Refusal("The request is malformed, or has too many fields or files.", code="invalid_request")
    if not isinstance(error, exceptions.APIException):
        return None
    refusal = Refusal(str(error.detail), code=error.default_code)
    if isinstance(error, exceptions.UnsupportedMediaType):
        refusal.detail += " Send `Content-Type: application/json`, or multipart/form-data for a file."
    refusal.status = error.status_code
    return refusal


def _problems(detail: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _problems(inner, path if key == "non_field_errors" else (*path, str(key)))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _problems(inner, path)
    else:
        yield f"{'.'.join(path)}: {detail}" if path else str(detail)
