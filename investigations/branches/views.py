from typing import Any
from uuid import UUID

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.html import escape
from django_htmx.http import HttpResponseClientRefresh

from capsules.runs.models import Run
from faultcap.errors import Refusal
from faultcap.judge.timeline import repeats_line
from faultcap.spec.common import Scalar
from faultcap.spec.files import documents
from faultcap.spec.loading import parse_recipe
from faultcap.spec.placeholders import as_text
from fixtures_app.fixtures.forms import AnswerForm
from fixtures_app.fixtures.models import ToolFixture
from investigations.branches import changes, findings, services
from investigations.branches.changes import Change
from investigations.branches.markdown import markdown_download
from investigations.branches.services import LONGEST_NAME
from investigations.branches.statement import CONCLUSIONS
from projects.models import Actor, ProjectQuerySet, Role
from projects.pages.recipes import RecipeArea
from projects.pages.views import attachment, go_to, page_url, project_page, refusal_shown_on
from projects.paging import paginate

TONES = {"holds": "plain", "changes": "warn", "unmeasured": "unknown", "pending": "busy"}
VARIABLE = "variable-"


class RepeatForm(forms.Form):
    repeat = forms.IntegerField(label="Runs", min_value=1, initial=3)


class BranchForm(RepeatForm):
    name = forms.CharField(max_length=LONGEST_NAME, help_text="What you are trying, such as “Drop the refund clause”.")
    build = forms.ChoiceField()
    recipe = forms.CharField(
        strip=False,
        widget=RecipeArea(18),
        help_text="Edit a request, a fault or an assertion. With one change, the finding can name the cause.",
    )

    def __init__(self, *args: Any, earlier: Run, **options: Any) -> None:
        super().__init__(*args, **options)
        self._target = earlier.target.spec
        self.fields["build"].choices = [(name, name) for name in self._target.builds]  # type: ignore[attr-defined]
        self.initial.update(build=earlier.build, recipe=documents.dump(earlier.recipe))
        # Only overrides are filled in, so what the form shows is true whichever build is chosen.
        builds, overrides = self._target.builds, earlier.given.variables
        self._variables = list(dict.fromkeys(name for build in builds.values() for name in build.vars))
        for name in self._variables:
            own = (f"{as_text(one.vars[name])} on {build}" for build, one in builds.items() if name in one.vars)
            self.fields[VARIABLE + name] = forms.CharField(
                label=f"Variable {name}",
                required=False,
                initial=as_text(overrides.get(name, "")),
                help_text=escape(f"Leave it empty for the build's own: {', '.join(own)}."),
            )
        self.order_fields(["name", "build", *(VARIABLE + name for name in self._variables), "recipe", "repeat"])

    def clean_recipe(self) -> Any:
        try:
            return msgspec.to_builtins(parse_recipe(self.cleaned_data["recipe"], "The recipe", self._target))
        except Refusal as refusal:
            raise forms.ValidationError(refusal.detail) from None

    def change(self) -> Change:
        given = self.cleaned_data
        variables = {name: _scalar(text) for name in self._variables if (text := given[VARIABLE + name])}
        return Change(given["build"], variables, given["recipe"], keeps_variables=False)


def _scalar(text: str) -> Scalar:
    """A number or a boolean only if it would be written back as it was typed: 1.10 is a version."""
    try:
        value: Scalar = msgspec.json.decode(text, type=int | float | bool)
    except msgspec.DecodeError:
        return text
    return value if as_text(value) == text else text


@project_page(Role.ANALYST)
def new_branch(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    earlier = Run.objects.get_for(actor, id)
    form = BranchForm(request.POST or None, earlier=earlier)
    if form.is_valid():
        with refusal_shown_on(form):
            name, repeat = form.cleaned_data["name"], form.cleaned_data["repeat"]
            _, run = services.start_branch(earlier, name, form.change(), actor=actor, repeat=repeat)
            return go_to(request, run)
    return render(request, "investigations/branches/new.html", {"earlier": earlier, "form": form})


@project_page()
def branch_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    branch = services.BRANCHES.get_for(actor, id)
    form = RepeatForm(request.POST or None)
    if form.is_valid():
        with refusal_shown_on(form):
            return go_to(request, services.run_again(branch, actor=actor, **form.cleaned_data))
    live = branch.runs.visible_to(actor).filter(content__state="live")
    latest, earlier = live.first(), branch.earlier
    context = {
        "branch": branch,
        "name": branch.name,
        "form": form,
        "latest": latest,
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
        return attachment(msgspec.json.format(msgspec.json.encode(finding)), "application/json", "finding.json")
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
