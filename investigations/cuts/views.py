from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from faultcap.errors import Refusal
from faultcap.spec.recipe import Need
from investigations.cuts import automatic, presenting, reports, services, sources
from investigations.cuts.models import Source
from investigations.workflow.access import open_investigation
from investigations.workflow.models import Investigation
from projects.models import Actor, Role
from projects.pages.views import code_area, go_to, page_url, project_action, project_page, refusal_shown_on
from projects.paging import paginate

LABELS = {reports.USER: "User id", reports.BODY: "Request body"}


class ValuesForm(forms.Form):
    def __init__(self, data: Any, questions: list[Need]) -> None:
        super().__init__(data)
        self._names = {f"value_{number}": need.name for number, need in enumerate(questions)}
        for field, need in zip(self._names, questions, strict=True):
            self.fields[field] = forms.CharField(
                label=LABELS.get(need.name, need.name),
                help_text=need.reason,
                required=need.name == reports.USER,
                widget=code_area(6) if need.name == reports.BODY else forms.TextInput({"autocomplete": "off"}),
            )

    @property
    def values(self) -> dict[str, str]:
        return {name: self.cleaned_data[field] for field, name in self._names.items()}


class BudgetForm(forms.Form):
    daily_cuts = forms.IntegerField(min_value=0, max_value=sources.MOST_DAILY_CUTS)


@project_action()
def start(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    chosen = {name: request.POST.get(name, "") for name in ("source", "build", "passes_on")}
    return go_to(request, services.start(open_investigation(id, actor), **chosen, values=None, actor=actor))


@project_page()
def cut_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    cut = services.open_cut(id, actor)
    form = ValuesForm(request.POST or None, services.questions_of(cut))
    if form.is_valid():
        with refusal_shown_on(form):
            services.supply(cut, form.values, actor=actor)
            return go_to(request, cut)
    outcome = cut.outcome if cut.job.state == "finished" else None
    headline = outcome.recipe.title if outcome and outcome.recipe else ""
    context = {
        "cut": cut,
        "outcome": outcome,
        "headline": headline,
        "near_miss": outcome and outcome.reason.removeprefix(f"{headline}. "),
        "standing": presenting.standing(cut),
        "stages": presenting.stages(cut.job),
        "tables": presenting.tables(outcome) if outcome else [],
        "form": form,
        "investigation": Investigation.objects.visible_to(actor).filter(cuts=cut).first(),
    }
    return render(request, "investigations/cuts/cut.html", context, status=400 if form.errors else 200)


@project_action(write_role=Role.APPROVER)
def revoke(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    cut = services.open_cut(id, actor)
    services.revoke(cut, actor=actor)
    messages.success(request, f"{cut} is revoked, with the runs and capsules that hold its rows.")
    return go_to(request, page_url("sources", actor.project))


@project_page()
def source_list(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    page = paginate(request, services.CUTS.visible_to(actor).filter(content__state="live").select_related("job__actor"))
    context = {
        "sources": [(source, automatic.spent(source)) for source in sources.sources_of(actor.project)],
        "most": sources.MOST_DAILY_CUTS,
        "page": page,
        "cuts": [(cut, presenting.standing(cut)) for cut in page.rows],
    }
    return render(request, "investigations/cuts/sources.html", context)


@project_action(write_role=Role.ADMIN)
def set_budget(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    source, form = Source.objects.get_for(actor, id), BudgetForm(request.POST)
    if not form.is_valid():
        raise Refusal(f"Give a number from 0 to {sources.MOST_DAILY_CUTS:,}.", code="invalid_budget")
    sources.set_budget(source, form.cleaned_data["daily_cuts"], actor=actor)
    messages.success(request, f"The budget of {source} is saved.")
    return go_to(request, page_url("sources", actor.project))
