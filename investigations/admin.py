"""The pages of this app, and of fixtures, in Django's admin."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from faultcap.errors import Refusal
from fixtures_app.fixtures.forms import ScopedAnswerForm
from fixtures_app.fixtures.models import Reach, ToolFixture
from fixtures_app.fixtures.services import revoke
from fixtures_app.requirements import services as requirements
from fixtures_app.requirements.models import FixtureRequirement
from investigations.anomalies import triage
from investigations.anomalies.models import Anomaly, Import
from investigations.branches.models import Branch
from investigations.comparisons.models import ComparatorPolicy, Comparison
from investigations.corpus.models import RegressionCase
from investigations.corpus.services import remains_of
from investigations.promotion.promoting import promote, readiness
from investigations.searches.investigating import disguise
from investigations.searches.models import Search
from investigations.searches.services import Options
from investigations.workflow.admission import admit
from investigations.workflow.models import Investigation
from projects.admin_base import ProjectAdmin
from projects.models import Actor


@admin.register(Anomaly)
class AnomalyAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "status", "count", "first_seen", "last_seen"]
    list_filter = ["status"]
    fields = ["project", "status", "status_changed_by", "count", "first_seen", "last_seen"]
    actions = ["resolve_selected", "admit_selected"]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).filter(count__gt=0)

    @admin.action(description="Resolve")
    def resolve_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: triage.resolve(row.id, actor=actor), "Resolved")

    @admin.action(description="Admit to investigation", permissions=["view"])
    def admit_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: admit(row.id, actor=actor), "Admitted")


@admin.register(Import)
class ImportAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "format", "sender", "created_at"]
    fields = ["project", "format", "anomaly", "sender", "created_at"]


@admin.register(Investigation)
class InvestigationAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "stage", "admitted_by", "created_at"]
    list_filter = ["stage"]
    list_select_related = ["project", "admitted_by"]
    actions = ["disguise_selected", "promote_selected"]
    readonly_fields = ["recorded_values"]

    @admin.display(description="Recorded values that remain")
    def recorded_values(self, row: Investigation) -> str:
        form = readiness(row).form
        return "\n".join(form.remains.lines) if form else "This is known once the failure is reproduced."

    @admin.action(description="Disguise, to see the recorded values that remain", permissions=["view"])
    def disguise_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: disguise(row, Options(), actor=actor), "Started")

    @admin.action(description="Promote to a regression case", permissions=["view"])
    def promote_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        def promote_one(row: Investigation, actor: Actor) -> None:
            remains = remains_of(promote(row, actor=actor))
            level = messages.INFO if remains.disguise else messages.WARNING
            self.message_user(request, f"{row}: {' '.join(remains.lines)}", level)

        self.for_each(request, rows, promote_one, "Promoted")


@admin.register(Branch)
class BranchAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "created_by", "created_at"]
    list_select_related = ["project", "created_by"]
    fields = ["project", "earlier", "replaces", "created_by", "created_at"]


@admin.register(Comparison)
class ComparisonAdmin(ProjectAdmin):
    list_display = ["id", "project", "target", "baseline", "candidate", "verdict", "created_at"]
    list_select_related = ["project", "target"]


@admin.register(ComparatorPolicy)
class ComparatorPolicyAdmin(ProjectAdmin):
    list_display = ["version", "project", "saved_by", "created_at"]
    list_select_related = ["project", "saved_by"]


@admin.register(Search)
class SearchAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "target", "build", "created_at"]
    list_filter = ["kind"]
    list_select_related = ["project", "target"]


@admin.register(RegressionCase)
class RegressionCaseAdmin(ProjectAdmin):
    list_display = fields = ("id", "project", "target_name", "proof", "open_until", "promoted_by", "retired_at")


class AddForm(ScopedAnswerForm):
    requirement = forms.ModelChoiceField(FixtureRequirement.objects.none())
    field_order = ["requirement"]

    def __init__(self, *args: Any, waiting: QuerySet, **options: Any) -> None:
        super().__init__(*args, reaches=list(Reach), **options)
        self.fields["requirement"].queryset = waiting  # type: ignore[attr-defined]


@admin.register(ToolFixture)
class FixtureAdmin(ProjectAdmin):
    list_display = ["__str__", "project", "tool", "provenance", "reach", "standing", "created_at"]
    list_filter = ["provenance", "reach"]
    list_select_related = ["project", "content", "successor"]
    fields = ["project", "tool", "provenance", "reach", "has_side_effects", "branch", "created_by", "created_at"]
    actions = ["revoke"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_module_permission(request)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        waiting = self.admin_site.get_model_admin(FixtureRequirement).get_queryset(request).open()  # type: ignore[attr-defined]
        form = AddForm(request.POST or None, waiting=waiting)
        if form.is_valid():
            requirement = form.cleaned_data["requirement"]
            actor = self.actor_for(request, requirement)
            try:
                requirements.answer(requirement, form.fixture(), form.cleaned_data["scope"], actor=actor)
                self.message_user(request, "The fixture is saved, and its run resumes.")
                return redirect("admin:fixtures_app_toolfixture_changelist")
            except Refusal as refusal:
                form.add_error(None, refusal.detail)
        context = self.admin_site.each_context(request) | {"title": "Answer a requirement", "form": form}
        return render(request, "investigations/fixtures/admin_add.html", context)

    @admin.action(description="Revoke the selected fixtures")
    def revoke(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: revoke(row, actor=actor), "Revoked")
