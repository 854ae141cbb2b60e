from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from capsules import runs
from capsules.runs import extensions, listing
from capsules.runs.models import Run
from capsules.runs.pages import evidence
from capsules.runs.pages.forms import RunForm
from faultcap.judge.changes import changes
from faultcap.judge.outcome import judge
from faultcap.spec import documents
from faultcap.spec.loading import parse_recipe
from projects.models import Actor, Role
from projects.pages.views import project_page, refusal_shown_on
from projects.paging import paginate, url_with

MOST_REPEAT_LINKS = 50


@project_page()
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = listing.live(listing.RUNS, actor)
    chosen = listing.RunFilter(
        request.GET, rows if "attempts" in request.GET else rows.filter(extensions.not_an_attempt), request=request
    )
    page = paginate(request, chosen.qs)
    context = {
        "filters": chosen.form,
        "page": page,
        "rows": listing.with_headlines(page.rows),
        "in_progress": any(run.job and run.job.in_progress for run in page.rows),
    }
    return render(request, "capsules/runs/runs.html", context)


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
    return render(request, "capsules/runs/new.html", {"form": form, "targets": targets, "earlier": earlier})


def _as_it_was(run: Run) -> dict[str, Any]:
    return {"build": f"{run.target.name}/{run.build}", "recipe": documents.dump(run.recipe), "repeat": run.repeat}


@project_page()
def run_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    run = listing.RUNS.get_for(actor, id)
    recipe, overall, journals = run.recipe, run.result, run.journal_rows.count()
    context = {"run": run, "recipe": recipe, "overall": overall, "repeats": evidence.repeats(overall)}
    if not journals:
        return render(request, "capsules/runs/run.html", context | {"tab": "recipe", "yaml": documents.dump(recipe)})
    repeat = evidence.number_in(request, "repeat", 1, journals) or run.deciding + 1
    journal = run.journal(repeat - 1)
    result = overall if overall is None or repeat == run.deciding + 1 else judge(recipe, journal)
    context |= evidence.tabs(request, timeline="Timeline", changes="Changes", recipe="Recipe")
    context |= {"repeat": repeat, "repeat_links": _repeat_links(request, journals, run.deciding + 1), "result": result}
    if context["tab"] == "timeline":
        context |= evidence.inspector(request, journal, result)
        context |= evidence.verdicts(request, recipe, result, journal, brief=True) if result else {}
    elif context["tab"] == "changes":
        context |= evidence.diffs(changes(journal))
    else:
        context["yaml"] = documents.dump(recipe)
    return render(request, "capsules/runs/run.html", context)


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
    return render(request, "capsules/runs/targets.html", {"targets": runs.targets_of(actor.project)})
