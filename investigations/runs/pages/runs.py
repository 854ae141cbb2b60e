from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from capsules import runs
from capsules.runs import listing
from capsules.runs.models import RegisteredTarget, Run
from faultcap.judge.changes import changes
from faultcap.judge.outcome import judge
from faultcap.limits import limit
from faultcap.spec.files import documents
from faultcap.spec.loading import parse_recipe
from investigations.runs.pages import evidence, opening
from investigations.runs.target_parts import parts_of
from investigations.searches.models import NOT_AN_ATTEMPT
from projects.models import Actor, Role
from projects.pages.recipes import RecipeArea
from projects.pages.views import project_page, refusal_shown_on, tabs
from projects.paging import paginate, url_with

MOST_REPEAT_LINKS = 50


class RunForm(forms.Form):
    build = forms.ChoiceField(label="Target and build")
    recipe = forms.CharField(
        required=False,
        strip=False,
        help_text="YAML or JSON.",
        widget=RecipeArea(22, placeholder="format: 1\nsteps:\n  - id: ..."),
    )
    file = forms.FileField(required=False, label="Or a recipe file", help_text="It is used in place of the text.")
    repeat = forms.IntegerField(label="Times to run", min_value=1, initial=1, help_text="Each in a new workspace.")

    def __init__(self, targets: list[RegisteredTarget], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["build"].choices = [  # type: ignore[attr-defined]
            (f"{target.name}/{build}", f"{target.name} / {build}") for target in targets for build in target.builds
        ]

    def clean(self) -> None:
        if not self.errors and not self.cleaned_data["recipe"].strip() and not self.cleaned_data["file"]:
            self.add_error("recipe", "Paste a recipe, or choose its file.")

    def written_recipe(self) -> tuple[str | bytes, str]:
        """The recipe, and what to call it in a message."""
        if file := self.cleaned_data["file"]:
            return file.read(limit("document_bytes") + 1), "The file"
        return self.cleaned_data["recipe"], "The recipe"


@project_page()
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = listing.live(listing.RUNS, actor)
    chosen = listing.RunFilter(
        request.GET, rows if "attempts" in request.GET else rows.filter(NOT_AN_ATTEMPT), request=request
    )
    page = paginate(request, chosen.qs)
    context = {
        "filters": chosen.form,
        "page": page,
        "rows": listing.with_headlines(page.rows),
        "in_progress": any(run.job and run.job.in_progress for run in page.rows),
    }
    return render(request, "investigations/runs/runs.html", context)


@project_page(Role.ANALYST)
def new_run(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    targets = list(runs.targets_of(actor.project))
    earlier = Run.objects.get_for(actor, request.GET["from"]) if "from" in request.GET else None
    if request.method != "POST":
        form = RunForm(targets, initial=_as_it_was(earlier) if earlier else {})
    elif (form := RunForm(targets, request.POST, request.FILES)).is_valid():
        with refusal_shown_on(form):
            name, _, build = form.cleaned_data["build"].partition("/")
            target = runs.target_named(name, actor=actor)
            recipe = parse_recipe(*form.written_recipe(), target.spec)
            plan = runs.Plan(target, build, recipe, form.cleaned_data["repeat"])
            return redirect(runs.start_run(plan.following(earlier), actor=actor))
    return render(request, "investigations/runs/new.html", {"form": form, "targets": targets, "earlier": earlier})


def _as_it_was(run: Run) -> dict[str, Any]:
    return {"build": f"{run.target.name}/{run.build}", "recipe": documents.dump(run.recipe), "repeat": run.repeat}


@project_page()
def run_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    run = listing.RUNS.get_for(actor, id)
    recipe, overall, journals = run.recipe, run.result, run.journal_rows.count()
    context = {"run": run, "recipe": recipe, "overall": overall, "repeats": evidence.repeats(overall)}
    context["happened"] = overall and opening.what_happened(recipe, overall, run.target.name)
    context["actions"] = opening.actions_of_run(run, actor)
    if not journals or run.withheld:
        return render(
            request, "investigations/runs/run.html", context | {"tab": "recipe", "yaml": documents.dump(recipe)}
        )
    repeat = evidence.number_in(request, "repeat", 1, journals) or run.deciding + 1
    journal = run.journal(repeat - 1)
    result = overall if overall is None or repeat == run.deciding + 1 else judge(recipe, journal)
    context |= tabs(request, timeline="Timeline", changes="Changes", recipe="Recipe")
    context |= {"repeat": repeat, "repeat_links": _repeat_links(request, journals, run.deciding + 1), "result": result}
    if context["tab"] == "timeline":
        context |= evidence.inspector(request, journal, result)
        context |= evidence.verdicts(request, recipe, result, journal, brief=True) if result else {}
    elif context["tab"] == "changes":
        context |= evidence.diffs(changes(journal))
    else:
        context["yaml"] = documents.dump(recipe)
    return render(request, "investigations/runs/run.html", context)


def _repeat_links(request: HttpRequest, count: int, deciding: int) -> list[tuple[int, str]]:
    numbers = sorted({*range(1, min(count, MOST_REPEAT_LINKS) + 1), deciding}) if count > 1 else []
    return [(number, url_with(request, repeat=number, event=None)) for number in numbers]


@project_page()
def journal(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    run = Run.objects.get_for(actor, id)
    repeat = evidence.number_in(request, "repeat", 1, run.repeat)
    return evidence.journal_download(run.journal(repeat and repeat - 1), run.short_id)


@project_page()
def target_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = [
        (target, parts_of(target.spec, with_commands=actor.has(Role.ANALYST)))
        for target in runs.targets_of(actor.project)
    ]
    return render(request, "investigations/runs/targets.html", {"targets": rows})
