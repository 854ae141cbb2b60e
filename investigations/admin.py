"""The pages of this app, and of fixtures, in Django's admin."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html

from capsules import vault
from capsules.runs.titled_admin import TitledAdmin
from faultcap.errors import Refusal
from faultcap.spec.files import documents
from fixtures_app.fixtures.forms import ScopedAnswerForm
from fixtures_app.fixtures.models import Reach, ToolFixture
from fixtures_app.fixtures.services import revoke
from fixtures_app.requirements import services as requirements
from fixtures_app.requirements.models import FixtureRequirement
from investigations.anomalies import finding, headings, triage
from investigations.anomalies.contents import Summary, Title
from investigations.anomalies.models import Anomaly, Import, Status
from investigations.branches.models import Branch
from investigations.comparisons.models import ComparatorPolicy, Comparison
from investigations.corpus.models import RegressionCase
from investigations.corpus.services import remains_of
from investigations.inbox import presenting
from investigations.inbox.forms import DismissalForm
from investigations.promotion.promoting import Readiness, promote, readiness
from investigations.searches.investigating import disguise
from investigations.searches.models import Search
from investigations.searches.services import Options
from investigations.workflow import progress
from investigations.workflow.admission import admit
from investigations.workflow.models import Investigation
from projects.admin_base import ProjectAdmin
from projects.models import Actor

UNKNOWN_YET = "This is known once the failure is reproduced."


def _titles(sealed_ids: dict[Any, UUID]) -> dict[Any, str]:
    opened = vault.unseal_ids(sealed_ids.values(), Title)
    return {row: opened[sealed].title for row, sealed in sealed_ids.items() if sealed in opened}


@admin.register(Anomaly)
class AnomalyAdmin(TitledAdmin):
    list_display = ["shown_title", "shown_id", "project", "status", "count", "first_seen", "last_seen"]
    list_filter = ["status"]
    list_select_related = ["project", "content"]
    fields = ["shown_title", "report", "project", "status", "status_changed_by", "count", "first_seen", "last_seen"]
    readonly_fields = ["shown_title", "report"]
    actions = [f"{move}_selected" for move in ("admit", "resolve", "dismiss", "reopen", "merge", "unmerge")]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        for actor in self.actors(request):
            headings.renew(actor.project)
        return super().get_queryset(request).filter(Q(count__gt=0) | Q(status=Status.MERGED, content__state="live"))

    def titles(self, rows: Sequence[Anomaly]) -> dict[Any, str]:
        return {row: heading.title for row, heading in headings.of_each(rows)}

    @admin.display(description="most complete report")
    def report(self, row: Anomaly) -> str:
        try:
            details = finding.details_of(finding.most_complete(row))
        except Refusal as refusal:
            return refusal.detail
        expected, observed = presenting.expected_and_observed(details)
        coverage = presenting.coverage_verdict(details.coverage, has_recipe=bool(details.reproducer)).sentences
        facts = {"Source": details.source, "Expected": expected, "Observed": observed, "Coverage": " ".join(coverage)}
        return "\n".join(f"{name}: {text[:1000]}" for name, text in facts.items() if text)

    @admin.action(description="Admit to investigation", permissions=["view"])
    def admit_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: admit(row.id, actor=actor), "Admitted")

    @admin.action(description="Resolve")
    def resolve_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: triage.resolve(row.id, actor=actor), "Resolved")

    @admin.action(description="Dismiss")
    def dismiss_selected(self, request: HttpRequest, rows: QuerySet) -> HttpResponse | None:
        form = DismissalForm(request.POST if "confirmed" in request.POST else None)
        if not (question := self.confirmation(request, rows, "Dismiss", form)):
            reason = form.cleaned_data["reason"]
            self.for_each(request, rows, lambda row, actor: triage.dismiss(row.id, reason, actor=actor), "Dismissed")
        return question

    @admin.action(description="Reopen")
    def reopen_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: triage.reopen(row.id, actor=actor), "Reopened")

    @admin.action(description="Merge")
    def merge_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        ids = list(rows.values_list("id", flat=True))
        try:
            taker = triage.merge(ids, actor=self.actor_for(request, rows[0])) if ids else None
        except Refusal as refusal:
            self.message_user(request, refusal.detail, messages.ERROR)
            return
        if taker:
            self.message_user(request, f"Merged into {self.name_of(taker)}.")

    @admin.action(description="Unmerge")
    def unmerge_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: triage.unmerge(row.id, actor=actor), "Unmerged")


@admin.register(Import)
class ImportAdmin(TitledAdmin):
    list_display = ["shown_title", "shown_id", "project", "format", "sender", "created_at"]
    fields = ["shown_title", "project", "format", "anomaly", "sender", "created_at"]

    def titles(self, rows: Sequence[Import]) -> dict[Any, str]:
        opened = vault.unseal_ids((row.content_id for row in rows), Summary)
        return {row: opened[row.content_id].name for row in rows if row.content_id in opened}


@admin.register(Investigation)
class InvestigationAdmin(TitledAdmin):
    list_display = ["shown_title", "shown_id", "project", "stage", "admitted_by", "created_at"]
    list_filter = ["stage"]
    list_select_related = ["project", "admitted_by"]
    actions = ["disguise_selected", "promote_selected"]
    readonly_fields = ["shown_title", "checklist", "evidence_held", "recorded_values", "recipe"]
    fields = [*readonly_fields, "project", "stage", "anomaly", "admitted_by", "target", "build", "case"]

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).filter(content__state="live")

    def titles(self, rows: Sequence[Investigation]) -> dict[Any, str]:
        return _titles({row: row.new_title_id or row.content_id for row in rows})

    def _readiness(self, row: Any) -> Readiness:
        if not hasattr(row, "readiness"):
            row.readiness = readiness(row)
        return row.readiness

    def checklist(self, row: Investigation) -> str:
        items = self._readiness(row).items
        return "\n".join(f"{item.name}: {'met' if item.met else 'NOT met'}. {item.detail}" for item in items)

    @admin.display(description="Evidence")
    def evidence_held(self, row: Investigation) -> str:
        verification = progress.latest_verification(row)
        if verification is None:
            return "It has not been verified."
        verified = verification.verified
        return "\n".join([*verified.sources, *verified.coverage, *(f"Gap: {gap}" for gap in verified.gaps)])

    @admin.display(description="Recorded values that remain")
    def recorded_values(self, row: Investigation) -> str:
        form = self._readiness(row).form
        return "\n".join(form.remains.lines) if form else UNKNOWN_YET

    @admin.display(description="What enters the corpus")
    def recipe(self, row: Investigation) -> str:
        form = self._readiness(row).form
        return format_html("<pre>{}</pre>", documents.dump(form.contents)) if form else UNKNOWN_YET

    @admin.action(description="Disguise, to see the recorded values that remain", permissions=["view"])
    def disguise_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        self.for_each(request, rows, lambda row, actor: disguise(row, Options(), actor=actor), "Started")

    @admin.action(description="Promote to a regression case", permissions=["view"])
    def promote_selected(self, request: HttpRequest, rows: QuerySet) -> None:
        def promote_one(row: Investigation, actor: Actor) -> None:
            remains = remains_of(promote(row, actor=actor))
            level = messages.INFO if remains.disguise else messages.WARNING
            self.message_user(request, f"{self.name_of(row)}: {' '.join(remains.lines)}", level)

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
class RegressionCaseAdmin(TitledAdmin):
    list_display = fields = (
        "shown_title",
        "id",
        "project",
        "target_name",
        "proof",
        "open_until",
        "promoted_by",
        "retired_at",
    )

    def titles(self, rows: Sequence[RegressionCase]) -> dict[Any, str]:
        return _titles({row: row.new_label_id or row.content_id for row in rows})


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
