from datetime import UTC, datetime, time, timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from capsules import vault
from capsules.audit.holders import pages_of
from capsules.lifecycle.access import services
from capsules.lifecycle.retention import holds, policies
from capsules.runs.models import Capsule
from faultcap import seam
from projects.models import Actor, Role
from projects.pages.slots import Fragment
from projects.pages.views import go_to, page_url, project_action, project_page, refusal_shown_on


class PinForm(forms.Form):
    reason = forms.CharField(max_length=1000, widget=forms.Textarea({"rows": 2}))
    until = forms.DateField(label="Ends on", widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"))


def panel(actor: Actor, capsule: Capsule) -> Fragment:
    pins = list(holds.pins_for(actor).filter(content=capsule.content))
    reasons = vault.unseal_many((pin.reason for pin in pins), str)
    references = vault.references(capsule.content)
    pages = pages_of([reference.target_id for reference in references], actor)
    context = {
        "capsule": capsule,
        "expires_at": holds.expiry_of(capsule.content),
        "policy": policies.current(actor.project),
        "pins": [(pin, reasons.get(pin.reason_id)) for pin in pins],
        "has_broken_reference": any(reference.state != "live" for reference in references),
        "can_unpin": any(pin.owner == actor or actor.has(Role.ADMIN) for pin in pins),
        "references": [(reference, pages.get(reference.target_id)) for reference in references],
    }
    return Fragment("capsules/lifecycle/capsule_panel.html", context)


@project_page(Role.ANALYST)
def pin(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    capsule = Capsule.objects.get_for(actor, id)
    vault.require(capsule.content)
    longest = policies.current(actor.project).longest_pin_days
    form = PinForm(request.POST or None, initial={"until": seam.now().date() + timedelta(days=longest)})
    form.fields["until"].help_text = f"At most {longest} days from now. The pin ends as that day begins, in UTC."
    if form.is_valid():
        with refusal_shown_on(form):
            until = datetime.combine(form.cleaned_data["until"], time(), UTC)
            services.pin(capsule, form.cleaned_data["reason"], until, actor=actor)
            return go_to(request, capsule)
    return render(request, "capsules/lifecycle/pin.html", {"capsule": capsule, "form": form})


@project_action()
def unpin(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    services.unpin(capsule := Capsule.objects.get_for(actor, id), actor=actor)
    return go_to(request, capsule)


@project_page(Role.APPROVER)
def withdraw(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    capsule = Capsule.objects.get_for(actor, id)
    vault.require(capsule.content)
    if request.method != "POST":
        return render(request, "capsules/lifecycle/withdraw.html", {"capsule": capsule})
    (services.revoke if "revoke" in request.POST else services.suppress)(capsule, actor=actor)
    messages.success(request, f"{capsule} is {capsule.content.state}.")
    return go_to(request, page_url("retention", actor.project))


@project_action(Role.ADMIN)
def lift(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    services.lift(capsule := Capsule.objects.get_for(actor, id), actor=actor)
    return go_to(request, capsule)


@project_page(Role.APPROVER)
def revoke_reference(request: HttpRequest, actor: Actor, id: UUID, target: UUID) -> HttpResponseBase:
    capsule = Capsule.objects.get_for(actor, id)
    if request.method == "POST":
        services.revoke_reference(capsule, target, actor=actor, everywhere="everywhere" in request.POST)
        return go_to(request, capsule)
    context: dict[str, Any] = {"capsule": capsule, "reference": services.reference_of(capsule, target)}
    return render(request, "capsules/lifecycle/revoke_reference.html", context)
