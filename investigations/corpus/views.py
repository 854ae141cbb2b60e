from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from capsules import runs, vault
from capsules.lifecycle.retention.holds import expiry_of
from capsules.runs.models import Capsule
from faultcap import seam
from faultcap.gate.cases import EXPIRY_WARNING_DAYS
from faultcap.gate.rules import summary
from faultcap.spec.files import documents
from investigations.corpus import losses, pushing, running, services
from investigations.corpus.models import CaseRun, CorpusRun, LostCase, RegressionCase
from investigations.corpus.serving import contents_of
from investigations.corpus.standing import (
    CASES,
    AnyEntry,
    CaseStanding,
    CorpusOutcome,
    by_urgency,
    outcome_of,
    standings,
)
from projects.models import Actor, Role
from projects.pages.views import go_to, page_url, project_action, project_page, refusal_shown_on


class CandidateForm(forms.Form):
    candidate = forms.ChoiceField()
    cases = forms.TypedMultipleChoiceField(coerce=UUID, required=False)
    variants = forms.BooleanField(required=False, label="Add concurrency variants")

    def __init__(self, data: Any, actor: Actor, cases: list[CaseStanding]) -> None:
        super().__init__(data)
        targets = runs.targets_of(actor.project).filter(name__in={standing.case.target_name for standing in cases})
        choices = [
            (f"{target.name}/{build}", f"{target.name}: {build}") for target in targets for build in target.builds
        ]
        self.targets = {standing.case.id: standing.case.target_name for standing in cases}
        self.fields["candidate"] = forms.ChoiceField(choices=choices)
        self.fields["cases"].choices = [(str(standing.case.id), "") for standing in cases]  # type: ignore[attr-defined]

    def clean(self) -> None:
        target = self.cleaned_data.get("candidate", "").partition("/")[0]
        others = sorted({self.targets[case] for case in self.cleaned_data.get("cases", ())} - {target})
        if target and others:
            raise forms.ValidationError(
                f"A selected case belongs to {others[0]}, and this is a build of {target}. Choose one of {others[0]}."
            )


class CaseTitleForm(forms.Form):
    title = forms.CharField(required=False, max_length=300, help_text="Its folder in git keeps its name.")


class OpenForm(forms.Form):
    until = forms.DateField(
        required=False,
        label="May fail without blocking until",
        help_text="Leave it empty to take the mark off.",
        widget=forms.DateInput(attrs={"type": "date"}),
    )


class RetireForm(forms.Form):
    reason = forms.CharField(max_length=2000, label="Why it should no longer gate")


@project_page()
def corpus(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    retired = "retired" in request.GET
    rows = CASES.visible_to(actor).filter(retired_at__isnull=not retired).order_by("-created_at")
    cases = by_urgency(standings(list(rows)))
    form = CandidateForm(request.POST or None, actor, cases)
    if form.is_valid():
        target, _, build = form.cleaned_data["candidate"].partition("/")
        with refusal_shown_on(form):
            chosen, variants = form.cleaned_data["cases"], form.cleaned_data["variants"]
            return go_to(request, running.start(target, build, chosen, variants=variants, actor=actor))
    corpus_runs = CorpusRun.objects.visible_to(actor).select_related("job", "target")
    recent = corpus_runs.prefetch_related("cases", "case_runs").order_by("-created_at")[:5]
    lost = [] if retired else list(losses.blocking(actor))
    statuses = [standing.status for standing in cases]
    statuses += ["not_measured" for _ in lost]
    context = {
        "cases": cases,
        "lost": lost,
        "pushed": [(offer, documents.dump(offer.push.contents)) for offer in pushing.offers(pushing.undecided(actor))],
        "retired": retired,
        "summary": summary(statuses),
        "form": form,
        "ticked": request.POST.getlist("cases"),
        "recent": [(run, *_verdict(outcome_of(run), run.job.in_progress)) for run in recent],
    }
    return render(request, "investigations/corpus/corpus.html", context)


@project_action(write_role=Role.APPROVER)
def retire_lost_case(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    losses.retire(LostCase.objects.get_for(actor, id), actor=actor)
    return go_to(request, page_url("corpus", actor.project))


@project_action(write_role=Role.APPROVER)
def decide_on_pushed_case(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    row = pushing.PUSHED.get_for(actor, id)
    if request.POST.get("action") == "accept":
        return go_to(request, pushing.accept(row, actor=actor))
    pushing.decline(row, actor=actor)
    return go_to(request, page_url("corpus", actor.project))


@project_page(write_role=Role.APPROVER)
def case_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    case = CASES.get_for(actor, id)
    action = request.POST.get("action")
    open_form = OpenForm(request.POST if action == "open" else None, initial={"until": case.open_until})
    retire_form = RetireForm(request.POST if action == "retire" else None)
    if open_form.is_valid():
        with refusal_shown_on(open_form, "until"):
            return go_to(request, services.mark_open(case, open_form.cleaned_data["until"], actor=actor))
    if retire_form.is_valid():
        with refusal_shown_on(retire_form):
            return go_to(request, services.retire(case, retire_form.cleaned_data["reason"], actor=actor))
    renaming = CaseTitleForm(request.POST if action == "rename" else None)
    if renaming.is_valid():
        with refusal_shown_on(renaming, "title"):
            return go_to(request, services.rename(case, renaming.cleaned_data["title"], actor=actor))
    [standing] = standings([case])
    renaming.initial["title"] = standing.label and standing.label.title
    reasons = vault.unseal_many([row.reason for entry in standing.history for row in entry.rows], str)
    context = {
        "case": case,
        "standing": standing,
        "history": [(entry, _explained(entry, reasons)) for entry in standing.history],
        "capsule": Capsule.objects.visible_to(actor).filter(pk=case.capsule_id).first(),
        "retirement": services.retirement_of(case),
        "remains": None if standing.is_gone else services.remains_of(case),
        "renaming": renaming,
        "open_form": open_form,
        "retire_form": retire_form,
    }
    return render(request, "investigations/corpus/case.html", context | ({} if standing.is_gone else _contents(case)))


def _explained(entry: AnyEntry, reasons: dict[UUID, str]) -> list[tuple[CaseRun, str | None]]:
    return [(row, reasons.get(row.reason_id) if row.reason_id else None) for row in entry.rows]


def _minimized(case: RegressionCase, is_there: bool) -> str:
    if not is_there:
        return "gone, so only the original gates" if case.minimized_id else ""
    return "gates too" if case.minimized_gates else "gates once it has passed on some build"


def _contents(case: RegressionCase) -> dict[str, Any]:
    contents, expiry = contents_of(case), expiry_of(case.content)
    files = {"Recipe": contents.recipe, "Minimized recipe": contents.minimized, "Fixtures": contents.fixtures}
    return {
        "facts": contents.facts,
        "minimized": _minimized(case, contents.minimized is not None),
        "files": [(name, documents.dump(document)) for name, document in files.items() if document],
        "expiry": expiry,
        "expires_soon": expiry and (expiry - seam.now()).days <= EXPIRY_WARNING_DAYS,
    }


@project_page()
def corpus_run_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    rows = CorpusRun.objects.select_related("job", "target").prefetch_related("cases__content", "case_runs__reason")
    corpus_run = rows.get_for(actor, id)
    outcome = outcome_of(corpus_run)
    reasons = vault.unseal_many([row.reason for row in corpus_run.case_runs.all()], str)
    cases = [
        (standing, entry, _explained(entry, reasons) if entry else [])
        for standing, entry in zip(standings(list(outcome.entries)), outcome.entries.values(), strict=True)
    ]
    label, tone = _verdict(outcome, corpus_run.job.in_progress)
    context = {"corpus_run": corpus_run, "summary": summary(outcome.statuses), "cases": cases}
    return render(request, "investigations/corpus/run.html", context | {"verdict": label, "tone": tone})


def _verdict(outcome: CorpusOutcome, in_progress: bool) -> tuple[str, str]:
    """A case that is marked open fails without blocking, and that is not a pass."""
    if outcome.passed:
        return ("does not block", "warn") if "open" in outcome.statuses else ("passed", "good")
    return ("in progress", "busy") if in_progress else ("blocks", "bad")
