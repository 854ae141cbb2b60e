from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from faultcap.judge.compare import wording
from faultcap.spec.policy import DEFAULT_POLICY, TRANSPORT_HEADERS, parse_policy, policy_text
from investigations.comparisons import policies, services
from investigations.comparisons.models import ComparatorPolicy
from projects.errors import NotFound
from projects.models import Actor, Role
from projects.pages.views import diff_lines, go_to, project_page, refusal_shown_on

VERSIONS_SHOWN = 30


class PolicyForm(forms.Form):
    policy = forms.CharField(
        widget=forms.Textarea({"rows": 14, "spellcheck": "false"}),
        strip=False,
        help_text="Lists named ignore, identities and unordered, of rules such as "
        "{scope: responses, path: $.json.created_at, reason: wall clock}.",
    )
    based_on = forms.IntegerField(widget=forms.HiddenInput)


@project_page(write_role=Role.APPROVER)
def comparator_policy(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    project = actor.project
    in_force = policies.policy_in_force(project)
    initial = {"policy": policy_text(in_force), "based_on": policies.newest_number(project)}
    form = PolicyForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        with refusal_shown_on(form, "policy"):
            policy = parse_policy(form.cleaned_data["policy"], "The policy")
            saved = policies.save_policy(policy, actor=actor, based_on=form.cleaned_data["based_on"])
            return go_to(request, saved)
    versions = list(policies.VERSIONS.filter(project=project))
    asked = request.GET.get("version")
    chosen = next((each for each in versions if asked in (None, str(each.version))), None)
    if asked and not chosen:
        raise NotFound("version")
    before = next((each for each in versions if chosen and each.version < chosen.version), None)
    waiting = services.PROPOSALS.visible_to(actor).filter(accepted_as=None, sealed_result__state="live")
    context = {
        "form": form,
        "text": initial["policy"],
        "in_force": policies.version_in_force(project),
        "versions": versions[:VERSIONS_SHOWN],
        "chosen": chosen,
        "diff": diff_lines(_text(before), _text(chosen)),
        "headers": TRANSPORT_HEADERS,
        "waiting": waiting.order_by("-created_at")[:VERSIONS_SHOWN],
    }
    return render(request, "investigations/comparisons/policy.html", context, status=400 if form.errors else 200)


@project_page(write_role=Role.APPROVER)
def proposal(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    row = services.PROPOSALS.get_for(actor, id)
    proposed = row.result.proposed if row.result else []
    form = forms.Form(request.POST if request.method == "POST" else None)
    if form.is_bound:
        ticked = set(request.POST.getlist("rules"))
        with refusal_shown_on(form):
            chosen = [number for number in range(len(proposed)) if str(number) in ticked]
            return go_to(request, policies.accept(row, actor=actor, chosen=chosen))
    context = {"proposal": row, "form": form, "rules": [(each, wording.rule_words(each.rule)) for each in proposed]}
    return render(request, "investigations/comparisons/proposal.html", context, status=400 if form.errors else 200)


def _text(version: ComparatorPolicy | None) -> str:
    return policy_text(version.policy if version and version.content.is_live else DEFAULT_POLICY)
