from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from investigations.anomalies.admin import AnomalyAdmin
from investigations.workflow.admission import admit
from investigations.workflow.models import Investigation, PrivacyRules
from investigations.workflow.promoting import promote
from projects.admin_base import ProjectAdmin


@admin.action(description="Admit to investigation", permissions=["view"])
def admit_selected(model_admin: ProjectAdmin, request: HttpRequest, anomalies: QuerySet) -> None:
    model_admin.for_each(request, anomalies, lambda anomaly, actor: admit(anomaly.id, actor=actor), "Admitted")


AnomalyAdmin.actions = [*(AnomalyAdmin.actions or ()), admit_selected]  # type: ignore[list-item]


@admin.register(Investigation)
class InvestigationAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "stage", "admitted_by", "created_at"]
    list_filter = ["stage"]
    list_select_related = ["project", "admitted_by"]
    actions = ["promote_selected"]

    @admin.action(description="Promote to a regression case", permissions=["view"])
    def promote_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: promote(row, actor=actor), "Promoted")


@admin.register(PrivacyRules)
class PrivacyRulesAdmin(ProjectAdmin):
    list_display = ["number", "project", "changed_by", "created_at"]
    list_select_related = ["project", "changed_by"]
