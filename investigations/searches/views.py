from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from capsules import vault
from capsules.runs.listing import with_headlines
from capsules.runs.models import Capsule, Run
from faultcap.search import provenance, report
from faultcap.search.disguise.report import ENDING_LABELS
from faultcap.search.variants import KINDS, why_none
from faultcap.spec.files.documents import dump
from investigations.searches import disguises, investigating, services
from investigations.searches.chart import charts
from investigations.searches.models import Search
from investigations.searches.services import DEFAULT_RUNS, DEFAULT_SECONDS, MOST_RUNS, MOST_SECONDS, MOST_SEED, Options
from investigations.workflow.models import Investigation
from projects.models import Actor, Role
from projects.pages.views import go_to, project_page, refusal_shown_on
from projects.paging import paginate

# A candidate that passes is no good news, so it is not green.
ATTEMPT_TONES = {"accepted": "good", "passed": "plain", "failed_differently": "warn", "indeterminate": "unknown"}
VARIANT_TONES = {"failed": "bad", "untested": "unknown", "passed": "good"}


class BudgetForm(forms.Form):
    max_runs = forms.IntegerField(label="Run limit", required=False, min_value=1, max_value=MOST_RUNS)
    max_seconds = forms.IntegerField(
        label="Time limit, in seconds",
        required=False,
        initial=DEFAULT_SECONDS,
        min_value=1,
        max_value=MOST_SECONDS,
        help_text="What was found before a limit is reached, or before you cancel, is kept.",
    )


class MinimizeForm(BudgetForm):
    verb = "Minimize"
    explanation = "Removes steps, faults, headers and parts of bodies while the same assertion fails in the same way."
    risk = "A recipe shrunk too far can fail on every build."
    field_order = ["passes_on"]

    def __init__(self, data: Any, run: Run) -> None:
        super().__init__(data, initial={"max_runs": DEFAULT_RUNS[Search.Kind.MINIMIZATION]})
        self.fields["passes_on"] = forms.ChoiceField(
            label="Must pass on",
            required=False,
            choices=[
                ("", "No build has the fix yet"),
                *((name, name) for name in run.target.builds if name != run.build),
            ],
            help_text=f"A build that has the fix, if there is one. {self.risk}",
        )
        self.order_fields(self.field_order)


class DisguiseForm(MinimizeForm):
    verb = "Disguise"
    explanation = "Replaces every recorded value with a made-up one, and puts back those that the failure needs."
    risk = "Only that shows whether a fixed build accepts the made-up values."


class ExploreForm(BudgetForm):
    verb = "Explore"
    explanation = "Tries retries, duplicates, disconnects, crashes and other variants of a recipe that passes."
    field_order = ["build"]
    seed = forms.IntegerField(
        required=False, initial=0, min_value=0, max_value=MOST_SEED, help_text="Decides the order of the variants."
    )

    def __init__(self, data: Any, run: Run) -> None:
        builds = [name for name in run.target.builds if name != run.build or run.outcome == "passed"]
        super().__init__(data, initial={"max_runs": DEFAULT_RUNS[Search.Kind.EXPLORATION], "build": run.build})
        self.fields["build"] = forms.ChoiceField(
            choices=[(name, name) for name in builds], help_text="One on which the recipe passes."
        )
        self.order_fields(self.field_order)


@project_page()
def search_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    live = services.SEARCHES.visible_to(actor).filter(content__state="live")
    page = paginate(request, live.select_related("headline"))
    return render(request, "investigations/searches/list.html", {"page": page, "rows": with_headlines(page.rows)})


@project_page(Role.ANALYST)
def minimize_capsule(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    capsule = Capsule.objects.get_for(actor, id)
    start = partial(services.minimize_capsule, capsule, actor=actor)
    return _starting(request, MinimizeForm, services.run_of(capsule), capsule, start)


@project_page(Role.ANALYST)
def disguise_capsule(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    capsule = Capsule.objects.get_for(actor, id)
    start = partial(disguises.disguise_capsule, capsule, actor=actor)
    return _starting(request, DisguiseForm, services.run_of(capsule), capsule, start)


@project_page(Role.ANALYST)
def disguise_investigation(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    case = Investigation.objects.get_for(actor, id)
    start = partial(investigating.disguise, case, actor=actor)
    return _starting(request, DisguiseForm, investigating.run_to_minimize(case), case, start)


@project_page(Role.ANALYST)
def explore_run(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    run = Run.objects.get_for(actor, id)
    return _starting(request, ExploreForm, run, run, partial(services.explore_run, run, actor=actor))


@project_page(Role.ANALYST)
def minimize_investigation(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    case = Investigation.objects.get_for(actor, id)
    start = partial(investigating.minimize, case, actor=actor)
    return _starting(request, MinimizeForm, investigating.run_to_minimize(case), case, start)


@project_page(Role.ANALYST)
def explore_investigation(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    case = Investigation.objects.get_for(actor, id)
    start = partial(investigating.explore, case, actor=actor)
    return _starting(request, ExploreForm, investigating.run_to_explore(case), case, start)


def _starting(
    request: HttpRequest,
    shape: type[MinimizeForm | ExploreForm],
    run: Run,
    source: object,
    start: Callable[[Options], Search],
) -> HttpResponseBase:
    form = shape(request.POST if request.method == "POST" else None, run)
    if form.is_valid():
        with refusal_shown_on(form):
            return go_to(request, start(Options(**form.cleaned_data)))
    context = {"form": form, "run": run, "source": source, "title": run.recipe.title}
    return render(request, "investigations/searches/start.html", context, status=400 if form.errors else 200)


@project_page()
def minimization_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    search = services.MINIMIZATIONS.get_for(actor, id)
    attempts = vault.with_contents(services.attempts_of(search), provenance.Reduction)
    result = search.minimization
    before = result.before if result else provenance.Size.of(search.given.recipe)
    best = next((attempt.size for _, attempt in reversed(attempts) if attempt.verdict == "accepted"), before)
    context = {
        "search": search,
        "result": result,
        "change": before.change_to(best),
        "ending": result and provenance.ENDING_LABELS[result.ending],
        "recipe": result and dump(result.recipe),
        "charts": charts(before, [attempt for _, attempt in attempts]),
        **_by_verdict(request, attempts, provenance.VERDICT_LABELS, ATTEMPT_TONES, "accepted"),
    }
    return render(request, "investigations/searches/minimization.html", context)


@project_page()
def disguise_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    search = services.DISGUISES.get_for(actor, id)
    attempts = vault.with_contents(services.attempts_of(search), provenance.Reduction)
    context = {
        "search": search,
        "result": search.disguise,
        "ending": search.disguise and ENDING_LABELS[search.disguise.ending],
        "recipe": search.form and dump(search.form.recipes[0]),
        **_by_verdict(request, attempts, provenance.VERDICT_LABELS, ATTEMPT_TONES, "all"),
    }
    return render(request, "investigations/searches/disguise.html", context)


@project_page()
def exploration_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    search = services.EXPLORATIONS.get_for(actor, id)
    variants = vault.with_contents(services.attempts_of(search), report.Tried)
    result = search.exploration
    failures = zip(result.failures, search.anomalies, strict=True) if result else ()
    context = {
        "search": search,
        "result": result,
        "ending": result and report.ENDING_LABELS[result.ending],
        "kinds": [(KINDS[each.kind], each, why_none(each)) for each in result.kinds] if result else [],
        "failures": [
            (each, anomaly, each.before.change_to(each.after), dump(each.recipe)) for each, anomaly in failures
        ],
        **_by_verdict(request, variants, {word: word for word in VARIANT_TONES}, VARIANT_TONES, "all"),
    }
    return render(request, "investigations/searches/exploration.html", context)


def _by_verdict(
    request: HttpRequest, attempts: list[Any], labels: dict[Any, str], tones: dict[str, str], default: str
) -> dict[str, Any]:
    """The tabs, each with its count, and the rows of the open one."""
    counts = Counter(row.verdict for row, _ in attempts)
    shown = request.GET.get("verdict", default)
    return {
        "shown": shown,
        "total": len(attempts),
        "tabs": [(word, label, counts[word]) for word, label in labels.items() if counts[word] or word in tones],
        "rows": [
            (row, content, labels[row.verdict], tones.get(row.verdict, "plain"))
            for row, content in attempts
            if shown in (row.verdict, "all")
        ],
    }
