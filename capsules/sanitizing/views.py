"""The page on which the policy is edited and tried."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from msgspec.structs import replace

from capsules import vault
from capsules.sanitizing import rules
from capsules.sanitizing.models import PrivacyRules
from faultcap.privacy.messages import json_in
from faultcap.privacy.policy import Policy
from faultcap.spec.files import documents
from faultcap.spec.policy import policy_text
from projects.models import Actor, Project
from projects.pages.views import code_area, diff_lines, go_to, project_page, refusal_shown_on, sent

VERSIONS_SHOWN = 10
EXAMPLE = """# rules:
#   - {field: member_no, treat: personal}
#   - {path: "$.order.notes", treat: omit}
#   - {pattern: "INV-([0-9]+)", treat: personal}
#   - {body: application/pdf, treat: omit}
# identifiers:
#   user_id: [buyer_no]
rules: []
"""


class PolicyForm(forms.Form):
    text = forms.CharField(label="Rules", widget=code_area(12))
    sample = forms.CharField(
        required=False, widget=code_area(5), help_text="JSON or text to try them on. It is not stored."
    )
    based_on = forms.IntegerField(widget=forms.HiddenInput, required=False)


@project_page()
def policy_page(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    current = rules.policy_for(actor.project)
    text = _text(current) if current.rules or current.identifiers else EXAMPLE
    form = PolicyForm(request.POST or None, initial={"text": text, "based_on": current.version})
    context: dict[str, Any] = {}
    if form.is_valid():
        with refusal_shown_on(form, "text"):
            policy, sample = rules.policy_from(form.cleaned_data["text"]), form.cleaned_data["sample"]
            if sent(request, "save"):
                rules.save_policy(policy, actor=actor, based_on=form.cleaned_data["based_on"])
                return go_to(request, request.path)
            context["result"], context["report"] = rules.preview(policy, json_in(sample) or sample)
            context["changes"] = _diff(current, policy)
    context |= {"form": form, "policy": current, "versions": _history(actor.project)}
    return render(request, "capsules/sanitizing/policy.html", context, status=400 if form.errors else 200)


def _history(project: Project) -> list[tuple[PrivacyRules, list[tuple[str, str]]]]:
    """The latest versions, each with what it changed."""
    versions = list(rules.versions_of(project).select_related("changed_by")[: VERSIONS_SHOWN + 1])
    opened = vault.unseal_many([version.content for version in versions], Policy)
    policies = [*(opened.get(version.content_id, Policy()) for version in versions), Policy()]
    return [(version, _diff(policies[at + 1], policies[at])) for at, version in enumerate(versions[:VERSIONS_SHOWN])]


def _text(policy: Policy) -> str:
    return documents.dump(replace(policy, version=0))


def _diff(older: Policy, newer: Policy) -> list[tuple[str, str]]:
    return [line for line in diff_lines(_shown(older), _shown(newer)) if line[1] != "{}"]


def _shown(policy: Any) -> str:
    return policy_text(replace(policy, version=0))
