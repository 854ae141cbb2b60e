"""The base of every model's page in Django's admin."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from faultcap.errors import Refusal
from projects.models import Actor, ProjectQuerySet, Role
from projects.pages.views import memberships

HIDDEN = ("Sealed", "AccessScope")


class ProjectAdmin(admin.ModelAdmin):
    """Shows members the rows that the pages would, and changes nothing except through actions that call a service."""

    role = Role.ANALYST
    show_full_result_count = False

    def actors(self, request: HttpRequest) -> list[Actor]:
        return [actor for actor in memberships(request) if actor.has(self.role)]

    def actor_for(self, request: HttpRequest, row: Any) -> Actor:
        return memberships(request).get(project=row.project_id)

    def visible(self, rows: QuerySet, actor: Actor) -> QuerySet:
        return rows.visible_to(actor) if isinstance(rows, ProjectQuerySet) else rows.filter(project=actor.project_id)

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        rows = super().get_queryset(request)
        return reduce(or_, (self.visible(rows, actor) for actor in self.actors(request)), rows.none())

    def response_action(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse | None:
        try:
            for selected in request.POST.getlist(ACTION_CHECKBOX_NAME):
                self.opts.pk.clean(selected, None)
        except ValidationError:
            self.message_user(request, "The selection names no such row. Select the rows again.", messages.ERROR)
            return None
        return super().response_action(request, *args, **options)

    def for_each(
        self, request: HttpRequest, rows: QuerySet, service: Callable[[Any, Actor], object], done: str
    ) -> None:
        """Call `service(row, actor)` for an action's rows, and report what was `done` and what was refused."""
        count = 0
        for row in rows:
            try:
                service(row, self.actor_for(request, row))
                count += 1
            except Refusal as refusal:
                self.message_user(request, f"{self.name_of(row)}: {refusal.detail}", messages.ERROR)
        self.message_user(request, f"{done}: {count} of {len(rows)}.", messages.SUCCESS if count else messages.WARNING)

    def confirmation(
        self, request: HttpRequest, rows: QuerySet, label: str, form: BaseForm | None = None
    ) -> HttpResponse | None:
        """The page that asks before an action, or None once it has been answered."""
        if "confirmed" in request.POST and (form is None or form.is_valid()):
            return None
        context = self.admin_site.each_context(request) | {"title": f"{label}?", "label": label, "form": form}
        context |= {"rows": [(row, self.name_of(row)) for row in rows], "action": request.POST["action"]}
        return render(request, "projects/admin_confirm.html", context)

    def name_of(self, row: Any) -> str:
        return str(row)

    def get_exclude(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """What is sealed or restricted has only an id to show."""
        hidden = (field for field in self.opts.fields if field.is_relation and field.related_model.__name__ in HIDDEN)  # type: ignore[union-attr]
        return [*(self.exclude or ()), *(field.name for field in hidden)]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return bool(self.actors(request))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(self.actors(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
