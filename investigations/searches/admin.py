from django.contrib import admin

from investigations.searches.models import Search
from projects.admin_base import ProjectAdmin


@admin.register(Search)
class SearchAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "target", "build", "created_at"]
    list_filter = ["kind"]
    list_select_related = ["project", "target"]
