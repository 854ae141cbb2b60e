from django.contrib import admin

from investigations.corpus.models import RegressionCase
from projects.admin_base import ProjectAdmin


@admin.register(RegressionCase)
class RegressionCaseAdmin(ProjectAdmin):
    list_display = fields = ("id", "project", "target_name", "proof", "open_until", "promoted_by", "retired_at")
