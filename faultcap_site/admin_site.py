"""Django's admin, open to analysts and those above them, and signed into like any page."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from projects.admin_base import ProjectAdmin
from projects.errors import Forbidden
from projects.models import Role
from projects.pages.views import memberships


class Site(admin.AdminSite):
    site_header = site_title = "Faultcap admin"
    index_title = "Records"

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        """Other packages' admins edit and delete rows directly, past every service, so they stay out."""
        if admin_class and issubclass(admin_class, ProjectAdmin):
            super().register(model_or_iterable, admin_class, **options)

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_authenticated and any(actor.has(Role.ANALYST) for actor in memberships(request))

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not request.user.is_authenticated:
            return redirect_to_login(request.GET.get("next", "/admin/"))
        if not self.has_permission(request):
            raise Forbidden("The admin needs the analyst role or a higher one. Ask an admin of your project.")
        return redirect("admin:index")
