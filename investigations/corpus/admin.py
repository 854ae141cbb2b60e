from django.contrib import admin

from investigations.corpus.models import RegressionCase
from projects.admin_base import ProjectAdmin


@admin.register(RegressionCase)
class RegressionCaseAdmin(ProjectAdmin):
    list_display = ["id", "project", "target_name", "proof", "open_until", "created_at", "retired_at"]
    fields = [*list_display, "promoted_by", "retired_by"]
