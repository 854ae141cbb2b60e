from django.contrib import admin

from capsules.runs.models import Capsule, RegisteredTarget, Run
from projects.admin_base import ProjectAdmin


@admin.register(Run)
class RunAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "target", "build", "outcome", "created_at"]
    list_filter = ["outcome"]
    fields = ["project", "target", "build", "repeat", "outcome", "started_by", "created_at", "finished_at"]


@admin.register(Capsule)
class CapsuleAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "target_name", "build", "version", "created_at"]
    fields = ["project", "run", "target_name", "build", "version", "supersedes", "sealed_by", "created_at"]


@admin.register(RegisteredTarget)
class TargetAdmin(ProjectAdmin):
    list_display = ["name", "project", "version", "created_at"]
    fields = ["name", "project", "version", "builds", "registered_by", "created_at"]
