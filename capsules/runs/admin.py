from collections.abc import Sequence
from typing import Any

from django.contrib import admin

from capsules import vault
from capsules.runs.contents import Headline
from capsules.runs.models import Capsule, RegisteredTarget, Run
from capsules.runs.titled_admin import TitledAdmin
from projects.admin_base import ProjectAdmin


class HeadlineAdmin(TitledAdmin):
    def titles(self, rows: Sequence[Any]) -> dict[Any, str]:
        opened = vault.unseal_ids((row.headline_id for row in rows), Headline)
        return {row: opened[row.headline_id].title for row in rows if row.headline_id in opened}


@admin.register(Run)
class RunAdmin(HeadlineAdmin):
    list_display = ["shown_title", "shown_id", "project", "target", "build", "outcome", "created_at"]
    list_filter = ["outcome"]
    fields = [
        "shown_title",
        "project",
        "target",
        "build",
        "repeat",
        "outcome",
        "started_by",
        "created_at",
        "finished_at",
    ]


@admin.register(Capsule)
class CapsuleAdmin(HeadlineAdmin):
    list_display = ["shown_title", "shown_id", "project", "target_name", "build", "version", "created_at"]
    fields = [
        "shown_title",
        "project",
        "run",
        "target_name",
        "build",
        "version",
        "supersedes",
        "sealed_by",
        "created_at",
    ]


@admin.register(RegisteredTarget)
class TargetAdmin(ProjectAdmin):
    list_display = ["name", "project", "version", "created_at"]
    fields = ["name", "project", "version", "builds", "registered_by", "created_at"]
