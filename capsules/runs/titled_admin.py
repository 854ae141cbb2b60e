"""The base of an admin page whose rows have sealed titles."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator

from capsules.vault.matching.index import has_all, with_id
from projects.admin_base import ProjectAdmin

TITLES_SEARCHED = 1000


class TitledAdmin(ProjectAdmin):
    search_fields = ["id"]  # Django shows the box only if there is one.
    search_help_text = f"The start of an id, or parts of one of the newest {TITLES_SEARCHED:,} titles."
    ordering = ["-created_at"]
    readonly_fields = ["shown_title"]

    def titles(self, rows: Sequence[Any]) -> dict[Any, str]:
        """By row, in a fixed number of queries. One whose title is gone is left out."""
        raise NotImplementedError

    def name_of(self, row: Any) -> str:
        return f"{self.shown_title(row)} ({row.short_id})"

    @admin.display(description="title")
    def shown_title(self, row: Any) -> str:
        if not hasattr(row, "opened_title"):
            self._open([row])
        return Truncator(row.opened_title).chars(160)

    @admin.display(description="id")
    def shown_id(self, row: Any) -> str:
        return row.short_id

    def _open(self, rows: Sequence[Any]) -> None:
        titles = self.titles(rows)
        for row in rows:
            row.opened_title = titles.get(row) or str(row)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        self._open(list(changelist.result_list))
        return changelist

    def get_search_results(self, request: HttpRequest, rows: QuerySet, query: str) -> tuple[QuerySet, bool]:
        if not query.strip():
            return rows, False
        titles = self.titles(list(rows.order_by("-created_at")[:TITLES_SEARCHED]))
        found = [row.pk for row, title in titles.items() if has_all(query, title)]
        return rows.filter(pk__in=found) | rows.filter(with_id(query)), False
