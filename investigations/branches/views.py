from uuid import UUID

import msgspec
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from capsules.runs.models import Run
from faultcap.judge.timeline import repeats_line
from fixtures_app.fixtures.forms import AnswerForm
from fixtures_app.fixtures.models import ToolFixture
from investigations.branches import changes, findings, services
from investigations.branches.forms import BranchForm, RepeatForm
from investigations.branches.markdown import markdown_download
from investigations.branches.statement import CONCLUSIONS
from projects.models import Actor, ProjectQuerySet, Role
from projects.pages.views import go_to, page_url, project_page, refusal_shown_on
from projects.paging import paginate

TONES = {"holds": "plain", "changes": "warn", "unmeasured": "unknown", "pending": "busy"}


@project_page(Role.ANALYST)
def new_branch(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    earlier = Run.objects.get_for(actor, id)
    form = BranchForm(request.POST or None, earlier=earlier)
    if form.is_valid():
        with refusal_shown_on(form):
            name, repeat = form.cleaned_data["name"], form.cleaned_data["repeat"]
            _, run = services.start_branch(earlier, name, form.change(), actor=actor, repeat=repeat)
            return go_to(request, run.get_absolute_url())
    return render(request, "investigations/branches/new.html", {"earlier": earlier, "form": form})


@project_page()
def branch_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    branch = services.BRANCHES.get_for(actor, id)
    form = RepeatForm(request.POST or None)
    if form.is_valid():
        with refusal_shown_on(form):
            return go_to(request, services.run_again(branch, actor=actor, **form.cleaned_data).get_absolute_url())
    live = branch.runs.visible_to(actor).filter(content__state="live")
    latest, earlier = live.first(), branch.earlier
    context = {
        "branch": branch,
        "name": branch.name,
        "form": form,
        "page": paginate(request, live),
        "changes": [*changes.differences(earlier, latest)] if latest and earlier and earlier.content.is_live else [],
    }
    return render(request, "investigations/branches/branch.html", context)


@project_page()
def finding_page(request: HttpRequest, actor: Actor, id: UUID, rows: ProjectQuerySet, shape: str = "") -> HttpResponse:
    subject = rows.get_for(actor, id)
    finding = findings.finding_of(subject)
    if shape == "md":
        return markdown_download(finding)
    if shape == "json":
        headers = {"Content-Disposition": 'attachment; filename="finding.json"'}
        return HttpResponse(msgspec.json.format(msgspec.json.encode(finding)), "application/json", headers=headers)
    is_waiting = any(one.outcome in ("queued", "running") for one in finding.alternatives)
    if request.headers.get("HX-Request"):
        return HttpResponse(status=204) if is_waiting else HttpResponseClientRefresh()
    context = {
        "subject": subject,
        "finding": finding,
        "repeats": finding.repeats and repeats_line(finding.repeats),
        "alternatives": [(one, CONCLUSIONS[one.conclusion], TONES[one.conclusion]) for one in finding.alternatives],
        "is_waiting": is_waiting,
        "replaceable": [one for one in finding.fixtures if one.fixture and not one.is_withdrawn],
    }
    return render(request, "investigations/branches/finding.html", context)


@project_page(Role.ANALYST)
def alternative(request: HttpRequest, actor: Actor, id: UUID, fixture: UUID) -> HttpResponseBase:
    run, row = Run.objects.get_for(actor, id), ToolFixture.objects.get_for(actor, fixture)
    form = AnswerForm(request.POST or None, initial=AnswerForm.starting_from(row.fixture, actor))
    if form.is_valid():
        with refusal_shown_on(form):
            services.try_alternative(run, row, form.fixture(), actor=actor)
            return go_to(request, page_url("run-finding", actor.project, run.id))
    return render(request, "investigations/branches/alternative.html", {"run": run, "row": row, "form": form})
