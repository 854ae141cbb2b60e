"""Erasure in Django's admin. Each way in ends at the same preview and typed confirmation as the pages."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from capsules.lifecycle.erasure import services
from capsules.lifecycle.erasure.models import Erasure
from capsules.lifecycle.erasure.views import SubjectForm
from projects.admin_base import ProjectAdmin
from projects.errors import Forbidden
from projects.models import Role
from projects.pages.views import refusal_shown_on


class NewErasureForm(SubjectForm):
    project = forms.ChoiceField()
    capsule = forms.UUIDField(required=False, label="Or a capsule's id")
    whole = forms.BooleanField(required=False, label="Or the whole project")
    field_order = ["project"]


@admin.register(Erasure)
class ErasureAdmin(ProjectAdmin):
    role = Role.ADMIN
    list_display = ["__str__", "project", "of", "state_label", "actor", "created_at"]
    list_select_related = ["project", "actor", "job"]
    list_filter = ["dry_run", "of"]
    fields = ["project", "of", "dry_run", "actor", "created_at", "preview", "receipt", "lifted_at"]
    actions = ["retry"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(self.actors(request))

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not (actors := {actor.project.slug: actor for actor in self.actors(request)}):
            raise Forbidden("Erasing needs the admin role in a project.")
        form = NewErasureForm(request.POST or None)
        form.fields["subjects"].required = False
        form.fields["project"] = forms.ChoiceField(choices=[(slug, slug) for slug in actors])
        if form.is_valid():
            with refusal_shown_on(form):
                given = form.cleaned_data
                asked = services.describe(
                    actor=actors[given["project"]],
                    subjects=given["subjects"].splitlines() or None,
                    capsule=given["capsule"],
                    project=given["whole"],
                )
                return redirect(services.preview(asked))
        context = self.admin_site.each_context(request) | {"form": form, "title": "Erase"}
        return render(request, "capsules/lifecycle/admin_erase.html", context)

    @admin.action(description="Retry the selected incomplete erasures")
    def retry(self, request: HttpRequest, rows: QuerySet[Erasure]) -> None:
        self.for_each(request, rows, lambda erasure, actor: services.retry(erasure, actor=actor), "Retried")
