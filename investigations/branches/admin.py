from django.contrib import admin

from investigations.branches.models import Branch
from projects.admin_base import ProjectAdmin


@admin.register(Branch)
class BranchAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "created_by", "created_at"]
    list_select_related = ["project", "created_by"]
    fields = ["project", "earlier", "replaces", "created_by", "created_at"]
