from django.contrib import admin

from capsules.lifecycle.retention.models import RetentionPolicy
from projects.admin_base import ProjectAdmin


@admin.register(RetentionPolicy)
class RetentionPolicyAdmin(ProjectAdmin):
    list_display = ["version", "project", "author", "created_at"]
    list_select_related = ["project", "author"]
