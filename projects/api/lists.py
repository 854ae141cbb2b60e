"""Lists: `{results, next}` by cursor, and `updated_since`."""

import re
from typing import Any

from django.db.models import Q, QuerySet
from rest_framework import filters, pagination, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from projects.paging import PAGE_SIZE, paginate

LARGEST_PAGE = 500


class ListQuery(serializers.Serializer):
    limit = serializers.IntegerField(min_value=1, max_value=LARGEST_PAGE, default=PAGE_SIZE)
    updated_since = serializers.DateTimeField(required=False)


def _list_query(request: Request) -> dict[str, Any]:
    given = request.query_params.dict()
    if "updated_since" in given:  # The + of a time zone arrives as a space unless it was percent-encoded.
        given["updated_since"] = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", given["updated_since"])
    query = ListQuery(data=given)
    query.is_valid(raise_exception=True)
    return query.validated_data


def _parameter(name: str, description: str, **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": "query", "required": False, "description": description, "schema": schema}


class Cursor(pagination.BasePagination):
    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        page = paginate(request, queryset, _list_query(request)["limit"])
        self.next = page.next_url and request.build_absolute_uri(page.next_url)
        return page.rows

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": ["string", "null"], "format": "uri"}}
        return {"type": "object", "required": ["results", "next"], "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [
            _parameter("cursor", "From the `next` of the page before.", type="string"),
            _parameter("limit", "Rows in a page.", type="integer", minimum=1, maximum=LARGEST_PAGE, default=PAGE_SIZE),
        ]


class CursorWithTotal(Cursor):
    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        self.total = queryset.count()
        return super().paginate_queryset(queryset, request, view)

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next, "total": self.total})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        whole = super().get_paginated_response_schema(schema)
        whole["properties"]["total"] = {"type": "integer", "description": "Of all pages."}
        return whole


class UpdatedSince(filters.BaseFilterBackend):
    def filter_queryset(self, request: Request, queryset: QuerySet, view: Any) -> QuerySet:
        since = _list_query(request).get("updated_since")
        if not since:
            return queryset
        changed = Q(**{f"{view.updated_field}__gte": since})
        if hasattr(queryset.model, "job_id"):  # Its state is its job's.
            changed |= Q(job__updated_at__gte=since)
        return queryset.filter(changed)

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        return [_parameter("updated_since", "Only what changed then or later.", type="string", format="date-time")]
