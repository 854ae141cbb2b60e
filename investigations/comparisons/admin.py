from django.contrib import admin

from investigations.comparisons.models import ComparatorPolicy, Comparison
from projects.admin_base import ProjectAdmin


@admin.register(Comparison)
class ComparisonAdmin(ProjectAdmin):
    list_display = ["id", "project", "target", "baseline", "candidate", "verdict", "created_at"]
    list_select_related = ["project", "target"]


@admin.register(ComparatorPolicy)
class ComparatorPolicyAdmin(ProjectAdmin):
    list_display = ["version", "project", "saved_by", "created_at"]
    list_select_related = ["project", "saved_by"]
