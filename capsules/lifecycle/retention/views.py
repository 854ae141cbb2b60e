from itertools import pairwise
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from capsules import vault
from capsules.audit.holders import pages_of
from capsules.lifecycle.retention import expiring, holds, policies
from capsules.lifecycle.retention.models import RetentionPolicy, RetentionRun
from capsules.runs.models import Capsule
from capsules.vault.kinds import labelled
from capsules.vault.models import State
from projects.models import Actor, Role
from projects.pages.views import go_to, page_url, project_action, project_page, refusal_shown_on

LISTED = 50


class PolicyForm(forms.Form):
    based_on = forms.IntegerField(widget=forms.HiddenInput)
    previewed = forms.CharField(widget=forms.HiddenInput, required=False)
    longest_pin_days = forms.IntegerField(min_value=1, max_value=policies.MOST_DAYS, label="Longest pin, in days")

    def __init__(self, data: Any, policy: RetentionPolicy) -> None:
        initial = policies.periods(policy) | {"based_on": policy.version, "longest_pin_days": policy.longest_pin_days}
        super().__init__(data, initial=initial, label_suffix="")
        for kind in policies.expiring_kinds():
            self.fields[kind.name] = forms.IntegerField(
                label=kind.label, min_value=0, max_value=policies.MOST_DAYS, required=False
            )

    def periods(self) -> list[tuple[forms.BoundField, int | None]]:
        return [(self[kind.name], kind.days) for kind in policies.expiring_kinds()]

    def draft(self, actor: Actor) -> RetentionPolicy:
        days = {kind.name: self.cleaned_data[kind.name] for kind in policies.expiring_kinds()}
        return policies.draft(actor.project, days, self.cleaned_data["longest_pin_days"])


@project_page()
def retention(request: HttpRequest, actor: Actor) -> HttpResponse:
    policy = policies.current(actor.project)
    periods = policies.periods(policy)
    versions = [*RetentionPolicy.objects.visible_to(actor).select_related("author").order_by("-version")[: LISTED + 1]]
    if len(versions) <= LISTED:
        versions.append(RetentionPolicy())
    pins = list(holds.pins_for(actor).order_by("until")[:LISTED])
    reasons = vault.unseal_many((pin.reason for pin in pins), str)
    pages = pages_of([pin.content_id for pin in pins], actor)
    last_run = RetentionRun.objects.visible_to(actor).select_related("job").order_by("-created_at").first()
    suppressed = Capsule.objects.visible_to(actor).filter(content__state=State.SUPPRESSED).select_related("content")
    context = {
        "policy": policy,
        "periods": [(kind.label, policies.in_words(periods[kind.name])) for kind in policies.expiring_kinds()],
        "history": [(after, policies.changes(before, after)) for after, before in pairwise(versions)],
        "pins": [(pin, reasons.get(pin.reason_id), pages.get(pin.content_id)) for pin in pins],
        "suppressed": suppressed[:LISTED],
        "last_run": last_run,
        "expired": labelled(last_run.expired or {}) if last_run else [],
    }
    return render(request, "capsules/lifecycle/retention.html", context)


@project_page(Role.ADMIN, write_role=Role.ADMIN)
def change(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    policy = policies.current(actor.project)
    form = PolicyForm(request.POST.copy() or None, policy)
    draft = form.draft(actor) if form.is_valid() else policy
    # Saving what was edited after its preview would skip the preview, so it is previewed again.
    fingerprint = str([*policies.periods(draft).values(), draft.longest_pin_days])
    if form.is_valid() and "save" in request.POST and form.cleaned_data["previewed"] == fingerprint:
        with refusal_shown_on(form):
            saved = policies.save(draft, actor=actor, based_on=form.cleaned_data["based_on"])
            messages.success(request, f"Version {saved.version} is in force, and is applied within the hour.")
            return go_to(request, page_url("retention", actor.project))
    form.data["previewed"] = fingerprint  # type: ignore[index]
    plan = expiring.plan(draft)
    context = {"form": form, "changes": policies.changes(policy, draft), "due": labelled(plan.counts), "plan": plan}
    return render(request, "capsules/lifecycle/retention_form.html", context)


@project_action(Role.ADMIN, write_role=Role.ADMIN)
def apply_now(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    expiring.start(actor=actor)
    return go_to(request, page_url("retention", actor.project))
