from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from investigations.promotion.promoting import promote
from investigations.workflow.models import Investigation
from projects.admin_base import ProjectAdmin


@admin.register(Investigation)
class InvestigationAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "stage", "admitted_by", "created_at"]
    list_filter = ["stage"]
    list_select_related = ["project", "admitted_by"]
    actions = ["promote_selected"]

    @admin.action(description="Promote to a regression case", permissions=["view"])
    def promote_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: promote(row, actor=actor), "Promoted")
