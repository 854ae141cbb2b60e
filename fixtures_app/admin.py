from django.contrib import admin

from fixtures_app.requirements.models import FixtureRequirement
from projects.admin_base import ProjectAdmin


@admin.register(FixtureRequirement)
class RequirementAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "state", "created_at", "answered_by"]
    list_select_related = ["project", "run__job", "answered_by"]
    fields = ["project", "tool", "created_at", "answered_at", "answered_by", "fixture"]
