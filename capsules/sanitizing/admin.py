from django.contrib import admin

from capsules.sanitizing.models import PrivacyRules
from projects.admin_base import ProjectAdmin


@admin.register(PrivacyRules)
class PrivacyRulesAdmin(ProjectAdmin):
    list_display = ["number", "project", "changed_by", "created_at"]
    list_select_related = ["project", "changed_by"]
