from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from capsules.audit.holders import pages_of
from capsules.lifecycle.erasure import services
from capsules.lifecycle.erasure.models import Erasure
from capsules.vault.keystore.keys import public_key
from capsules.vault.kinds import labelled
from projects.errors import NotFound
from projects.models import Actor, Role
from projects.pages.views import go_to, project_page, refusal_shown_on
from projects.paging import paginate

admins_page = project_page(Role.ADMIN, write_role=Role.ADMIN)
NOT_REMEMBERED = {"autocomplete": "off", "spellcheck": "false"}


class SubjectForm(forms.Form):
    subjects = forms.CharField(
        label="The person's identifiers",
        help_text="One on each line: an email address, a name, a phone number, or a typed id such as user_id:4812.",
        widget=forms.Textarea({"rows": 3, **NOT_REMEMBERED}),
    )


class ConfirmForm(forms.Form):
    typed = forms.CharField(widget=forms.TextInput(NOT_REMEMBERED))


@admins_page
def erasures(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    if request.POST.keys() & {"capsule", "project"}:
        asked = services.describe(actor=actor, capsule=request.POST.get("capsule"), project="project" in request.POST)
        return go_to(request, services.preview(asked))
    form = SubjectForm(request.POST or None)
    if form.is_valid():
        with refusal_shown_on(form, "subjects"):
            asked = services.describe(actor=actor, subjects=form.cleaned_data["subjects"].splitlines())
            return go_to(request, services.preview(asked))
    rows = Erasure.objects.visible_to(actor).filter(dry_run=False).select_related("job", "actor")
    return render(request, "capsules/lifecycle/erasures.html", {"form": form, "page": paginate(request, rows)})


@admins_page
def erasure(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    # In one query: a job that ended between two would leave a page with neither the result nor its polling.
    shown = Erasure.objects.select_related("job").get_for(actor, id)
    if not shown.dry_run:
        return _result(request, shown)
    form = ConfirmForm(request.POST or None)
    form.fields["typed"].label = f"To confirm, type {services.what_to_type(shown)}"
    if form.is_valid():
        with refusal_shown_on(form, "typed"):
            return go_to(request, _confirmed(request, shown, form.cleaned_data["typed"], actor))
    preview: dict[str, Any] = shown.preview or {}
    cases = [UUID(case) for case in preview.get("regression_cases", ())]
    context = {
        "erasure": shown,
        "preview": preview,
        "counts": labelled(preview.get("counts", {})),
        "cases": list(pages_of(cases, actor).values()),
        "form": form,
    }
    return render(request, "capsules/lifecycle/preview.html", context)


def _result(request: HttpRequest, shown: Erasure) -> HttpResponse:
    context = {
        "erasure": shown,
        "counts": labelled((shown.receipt or {}).get("counts", {})),
        "check_command": f"faultcap receipt erasure-{shown.id}.json --key {public_key()}",
    }
    return render(request, "capsules/lifecycle/receipt.html", context)


def _confirmed(request: HttpRequest, previewed: Erasure, typed: str, actor: Actor) -> Erasure:
    try:
        return services.confirm(previewed, typed, actor=actor)
    except services.StalePreview as stale:
        messages.warning(request, "That preview was out of date, so nothing was erased. Here is a fresh one.")
        return stale.fresh


@admins_page
def receipt(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    if not (signed := Erasure.objects.get_for(actor, id).receipt):
        raise NotFound("receipt")
    attachment = {"Content-Disposition": f'attachment; filename="erasure-{id}.json"'}
    return JsonResponse(signed, json_dumps_params={"indent": 2}, headers=attachment)


@admins_page
@require_POST
def retry(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return go_to(request, services.retry(Erasure.objects.get_for(actor, id), actor=actor))


@admins_page
@require_POST
def lift(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return go_to(request, services.lift(Erasure.objects.get_for(actor, id), actor=actor))
