from django.contrib import admin

from capsules.ledger.models import LedgerEntry
from projects.admin_base import ProjectAdmin


@admin.register(LedgerEntry)
class LedgerAdmin(ProjectAdmin):
    list_display = ["seq", "project", "at", "actor", "action", "object_id"]
    list_select_related = ["project", "actor"]
    exclude = ["signature"]
