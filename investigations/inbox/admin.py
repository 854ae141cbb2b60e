from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from investigations.anomalies import triage
from investigations.anomalies.models import Anomaly, Import
from investigations.workflow.admission import admit
from projects.admin_base import ProjectAdmin


@admin.register(Anomaly)
class AnomalyAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "status", "count", "first_seen", "last_seen"]
    list_filter = ["status"]
    fields = ["project", "status", "status_changed_by", "count", "first_seen", "last_seen"]
    actions = ["resolve_selected", "admit_selected"]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).filter(count__gt=0)

    @admin.action(description="Resolve")
    def resolve_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: triage.resolve(row.id, actor=actor), "Resolved")

    @admin.action(description="Admit to investigation", permissions=["view"])
    def admit_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: admit(row.id, actor=actor), "Admitted")


@admin.register(Import)
class ImportAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "format", "sender", "created_at"]
    fields = ["project", "format", "anomaly", "sender", "created_at"]
