from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from capsules import runs
from capsules.runs.listing import with_headlines
from capsules.runs.models import Run
from faultcap.judge.compare import wording
from faultcap.judge.compare.comparison import Comparison as Compared
from faultcap.judge.timeline import coverage_line
from faultcap.spec.loading import parse_recipe
from fixtures_app.fixtures import reliance
from investigations.comparisons import policies, presenting, services
from investigations.comparisons.models import VERDICTS, Comparison
from projects.models import Actor, Project, Role
from projects.pages.views import go_to, project_action, project_page, refusal_shown_on
from projects.paging import paginate, url_with

ASSERTIONS_SHOWN = 30


def _choices(names: list[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in dict.fromkeys(names)]


class ComparisonForm(forms.Form):
    target = forms.ChoiceField()
    baseline = forms.ChoiceField(help_text="The base is made on this build.")
    candidate = forms.ChoiceField()
    recipe = forms.CharField(
        widget=forms.Textarea({"rows": 16, "spellcheck": "false"}), strip=False, help_text="YAML or JSON."
    )

    def __init__(self, data: Any, project: Project, run: Run | None) -> None:
        targets = [each for each in runs.targets_of(project) if run is None or each.name == run.target.name]
        builds = [build for target in targets for build in target.builds]
        baseline = run.build if run else next(iter(builds), None)
        candidate = next((build for build in builds if build != baseline), baseline)
        super().__init__(data, initial={"baseline": baseline, "candidate": candidate})
        self.has_targets = bool(targets)
        for name, names in (("target", [each.name for each in targets]), ("baseline", builds), ("candidate", builds)):
            self.fields[name].choices = _choices(names)  # type: ignore[attr-defined]
        if run:
            del self.fields["target"], self.fields["recipe"]


@project_page()
@require_safe
def comparisons(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    rows = services.COMPARISONS.visible_to(actor).filter(content__state="live")
    verdict = request.GET.get("verdict")
    page = paginate(request, rows.filter(verdict=verdict) if verdict in dict(VERDICTS) else rows)
    context = {"page": page, "rows": with_headlines(page.rows), "verdicts": dict(VERDICTS)}
    return render(request, "investigations/comparisons/list.html", context)


@project_page(Role.ANALYST)
def new_comparison(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    run = Run.objects.get_for(actor, request.GET["run"]) if "run" in request.GET else None
    form = ComparisonForm(request.POST if request.method == "POST" else None, actor.project, run)
    if form.is_valid():
        given = form.cleaned_data
        with refusal_shown_on(form):
            if run:
                subject = services.subject_of(run, actor=actor)
            else:
                target = runs.target_named(given["target"], actor=actor)
                subject = services.Subject(target, parse_recipe(given["recipe"], "The recipe", target.spec))
            started = services.start_comparison(subject, given["baseline"], given["candidate"], actor=actor)
            return go_to(request, started)
    narrow = reliance.used_by(run).current().exclude(reach="project") if run else ()
    context = {"form": form, "run": run, "narrow": narrow, "in_force": policies.version_in_force(actor.project)}
    return render(request, "investigations/comparisons/new.html", context, status=400 if form.errors else 200)


@project_page()
@require_safe
def comparison(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    row = services.COMPARISONS.get_for(actor, id)
    context = {"comparison": row, "title": row.given.recipe.title, "result": row.result}
    if row.result:
        context |= _diff_context(request, row, row.result)
        context |= {
            "unanswered": reliance.unanswered(row.sides, actor=actor),
            "typed": reliance.typed_answers(row.sides),
        }
    return render(request, "investigations/comparisons/comparison.html", context)


@project_action()
def learn(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    proposal = services.start_learning(services.COMPARISONS.get_for(actor, id), actor=actor)
    return go_to(request, proposal)


def _diff_context(request: HttpRequest, row: Comparison, result: Compared) -> dict[str, Any]:
    """Each scope is paged by a parameter of its own name."""
    asked = {name: page for name in request.GET if (page := request.GET.get(name, "")).isdecimal() and len(page) < 9}
    scopes = [presenting.shown_scope(scope, int(asked.get(scope.scope, 1))) for scope in result.per_scope_diffs]

    def page_link(scope: str, page: int | None) -> str | None:
        return None if page is None else f"{url_with(request, **{scope: page})}#{scope}"

    first = None
    if found := result.first_divergence:
        page = url_with(request, **{found.scope: presenting.page_of(found.index)})
        first = {"name": wording.key_words(found.key), "url": f"{page}#{presenting.anchor(found.scope, found.index)}"}
    sides = (("Baseline", row.baseline_run, result.baseline), ("Candidate", row.candidate_run, result.candidate))
    return {
        "scopes": [
            (scope, page_link(scope.diff.scope, scope.previous), page_link(scope.diff.scope, scope.following))
            for scope in scopes
        ],
        "measured": wording.scopes_measured(result.per_scope_diffs),
        "contracts": presenting.contract_rows(result),
        "first": first,
        "unified": request.GET.get("view") == "unified",
        "sides": [
            {
                "role": role,
                "run": run,
                "result": side,
                "coverage": coverage_line(side),
                "assertions": sorted(side.assertions, key=lambda each: each.verdict == "held")[:ASSERTIONS_SHOWN],
                "more": max(len(side.assertions) - ASSERTIONS_SHOWN, 0),
            }
            for role, run, side in sides
        ],
        "rules": [(use, wording.rule_words(use.rule)) for use in result.comparator.rules],
        "proposals": row.proposals.select_related("job", "accepted_as").order_by("-created_at")[:5],
    }
