"""The base views of the routes under a project."""

import difflib
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, cast

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.urls import reverse
from rest_framework import generics, mixins, serializers
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from projects.api import idempotency
from projects.errors import NotFound
from projects.models import Actor, ProjectQuerySet, Role


class ProjectView(generics.GenericAPIView):
    """Handlers get the route's arguments without `project`, and find the caller in `self.actor`."""

    role = Role.VIEWER
    """What reading needs."""
    write_role = Role.ANALYST
    """What every other method needs."""
    body_limit = "document_bytes"
    one_transaction = False
    """Whether a POST with an Idempotency-Key commits together with its record, which makes a retry safe after a crash
    too. For handlers that are quick and destroy nothing."""
    updated_field = "updated_at"
    lookup_field = "id"
    actor: Actor

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self.project_slug = kwargs.pop("project")
        return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.actor = cast(Actor, request.auth)
        if self.actor.project.slug != self.project_slug:
            raise NotFound("project")
        self.actor.require(self.role if request.method in SAFE_METHODS else self.write_role)
        if request.method not in SAFE_METHODS and self.write_role == Role.REPORTER:
            self.actor.require_reporting()
        key = request.headers.get("Idempotency-Key")
        if key and request.method == "POST" and hasattr(self, "post"):
            self.post: Any = partial(self._post_once, self.post, key)

    def _post_once(self, post: Any, key: str, request: Request, **kwargs: Any) -> HttpResponseBase:
        record = idempotency.record_of(request, self.actor, key)
        with transaction.atomic() if self.one_transaction else nullcontext():
            return idempotency.once(request, record, partial(post, request, **kwargs))

    def get_queryset(self) -> QuerySet:
        return cast(ProjectQuerySet, self.queryset).visible_to(self.actor)

    def get_object(self) -> Any:
        return cast(ProjectQuerySet, self.queryset).get_for(self.actor, self.kwargs["id"])

    def valid(self, shape: type[serializers.Serializer]) -> dict[str, Any]:
        """The request's body, checked against `shape`."""
        body = shape(data=self.request.data)
        _refuse_misspelt(self.request.data, body.fields)
        body.is_valid(raise_exception=True)
        return body.validated_data

    def url(self, name: str, *args: Any) -> str:
        return self.request.build_absolute_uri(reverse(f"api:{name}", args=[self.project_slug, *args]))

    def created(self, data: Any, name: str, *args: Any) -> Response:
        """201, with the route `name` as its Location."""
        return Response(data, status=201, headers={"Location": self.url(name, *args)})

    def accepted(self, data: Any, name: str, *args: Any) -> Response:
        """202, for work that the route `name` reports on."""
        return Response(data, status=202, headers={"Location": self.url(name, *args), "Retry-After": "1"})


def _refuse_misspelt(given: Collection[str], known: Collection[str]) -> None:
    """Other unknown keys are let through, so that a newer sender can report to an older store."""
    unused = [name for name in known if name not in given]
    for key in given:
        if key not in known and (close := difflib.get_close_matches(key[:100].lower(), unused, n=1, cutoff=0.8)):
            raise serializers.ValidationError(f"There is no key {key[:100]!r}. Did you mean {close[0]!r}?")


class ListView(mixins.ListModelMixin, ProjectView):
    """Set `queryset` and `serializer_class`, and perhaps `filterset_fields`."""

    def get(self, request: Request, **kwargs: Any) -> Response:
        rows = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        context = {**self.get_serializer_context(), **self.page_context(rows)}
        return self.get_paginated_response(self.get_serializer(rows, many=True, context=context).data)

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        """What the serializer needs for the whole page, read at once: unsealed content, for one."""
        return {}


class DetailView(ProjectView):
    """Set `queryset` and `serializer_class`; the route has `<uuid:id>`."""

    def get(self, request: Request, **kwargs: Any) -> Response:
        return Response(self.get_serializer(self.get_object()).data)
