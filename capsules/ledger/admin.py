from typing import Any

from django.contrib import admin
from django.db.models import QuerySet

from capsules.ledger.models import LedgerEntry, subjects_of
from projects.admin_base import ProjectAdmin
from projects.models import Actor


@admin.register(LedgerEntry)
class LedgerAdmin(ProjectAdmin):
    list_display = ["seq", "project", "at", "actor", "action", "object_id", "subject"]
    list_select_related = ["project", "actor"]
    exclude = ["signature"]

    def visible(self, rows: Any, actor: Actor) -> QuerySet:
        return rows.visible_to(actor)

    @admin.display(description="member or token")
    def subject(self, entry: LedgerEntry) -> Actor | None:
        return subjects_of([entry]).get(entry.subject_id) if entry.subject_id else None
