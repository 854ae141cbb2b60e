"""Cursor paging for pages and the API: the last page of a long list costs what the first does."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest

from faultcap.errors import Refusal

M = TypeVar("M", bound=Model)
PAGE_SIZE = 50


@dataclass
class Page(Generic[M]):
    rows: list[M]
    next_url: str | None
    first_url: str | None
    """None on the first page."""


def paginate(request: HttpRequest, rows: QuerySet[M], size: int = PAGE_SIZE) -> Page[M]:
    """Rows keep the order they come in, else newest first. What orders them must be their own fields, never null."""
    order = [str(field) for field in rows.query.order_by or ["-created_at"]]
    order.append("-pk" if order[-1].startswith("-") else "pk")
    signer = signing.Signer(salt=f"cursor {rows.model._meta.label} {order}")
    if cursor := request.GET.get("cursor"):
        try:
            rows = rows.filter(_after(order, signer.unsign_object(cursor)))
        except signing.BadSignature:
            raise Refusal(
                "This cursor is not from this list. Start from its first page.", code="invalid_cursor"
            ) from None
    found = list(rows.order_by(*order)[: size + 1])
    next_url = None
    if len(found) > size:
        position = [str(getattr(found[size - 1], field.lstrip("-"))) for field in order]
        next_url = url_with(request, cursor=signer.sign_object(position))
    return Page(found[:size], next_url, url_with(request, cursor=None) if cursor else None)


def url_with(request: HttpRequest, **changes: Any) -> str:
    """This request's URL with some parameters changed, and without those set to None."""
    query = request.GET.copy()
    for name, value in changes.items():
        query.setlist(name, [] if value is None else [str(value)])
    return f"{request.path}?{query.urlencode()}".removesuffix("?")


def _after(order: list[str], position: list[str]) -> Q:
    name, beyond = order[0].lstrip("-"), "lt" if order[0].startswith("-") else "gt"
    past = Q(**{f"{name}__{beyond}": position[0]})
    if len(order) == 1:
        return past
    # The first term repeats what the second implies, so that the database can start from its index.
    return Q(**{f"{name}__{beyond}e": position[0]}) & (past | _after(order[1:], position[1:]))
