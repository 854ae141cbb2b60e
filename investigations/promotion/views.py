from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponseBase

from capsules.lifecycle.retention import policies
from faultcap.spec.files import documents
from investigations.corpus.export import Form
from investigations.promotion import promoting
from investigations.workflow.access import open_investigation
from investigations.workflow.pages import presenting
from investigations.workflow.pages.views import show
from projects.models import Actor, Role
from projects.pages.views import go_to, project_page, refusal_shown_on, sent


class PromoteForm(forms.Form):
    title = forms.CharField(
        required=False, max_length=300, help_text="The whole project reads it. It does not go to git."
    )
    name = forms.CharField(
        required=False, max_length=100, help_text="Of its folder in git. By default, from the recipe's title."
    )
    open_until = forms.DateField(
        required=False,
        widget=forms.DateInput(attrs={"type": "date"}),
        help_text="If there is no fix yet, the case may fail without blocking until this day.",
    )
    version = forms.IntegerField(widget=forms.HiddenInput, required=False)
    disguise = forms.UUIDField(widget=forms.HiddenInput, required=False)


@project_page(write_role=Role.APPROVER)
def promotion_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    investigation = open_investigation(id, actor)
    current = investigation.current
    form = PromoteForm(
        sent(request, "promote"), initial={"title": investigation.title, "version": current and current.number}
    )
    if form.is_valid():
        with refusal_shown_on(form):
            return go_to(request, promoting.promote(investigation, actor=actor, **form.cleaned_data))
    readiness = promoting.readiness(investigation)
    search = readiness.form.search if readiness.form else None
    form.initial["disguise"] = search and search.id
    return show(
        request,
        investigation,
        "investigation-promotion",
        "promotion",
        form=form,
        readiness=readiness,
        is_in_corpus=current and promoting.case_with(current.written.recipe, investigation),
        preview=preview(readiness.form) if readiness.form else None,
        search=search,
        remains=readiness.form and readiness.form.remains,
        has_approver=presenting.has_approver(investigation),
    )


def preview(form: Form) -> dict[str, Any]:
    contents = form.contents
    days = policies.periods(policies.current(form.leaving.original.project)).get("regression_case")
    return {
        "assertion_ids": contents.facts.assertions,
        "recipe": documents.dump(contents.recipe),
        "minimized": documents.dump(contents.minimized) if contents.minimized else "",
        "fixtures": contents.fixtures,
        "retention": f"{days} days, with a warning before it expires" if days else "Until it is retired or erased",
    }
