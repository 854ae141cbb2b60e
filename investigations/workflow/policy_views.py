"""The pages on which sanitizing is checked and corrected."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from msgspec.structs import replace

from capsules import vault
from faultcap.privacy.messages import json_in
from faultcap.privacy.policy import Policy
from faultcap.spec import documents
from investigations.comparisons.presenting import policy_diff
from investigations.workflow import correcting, forms, rules
from investigations.workflow.access import numbered, open_investigation
from investigations.workflow.models import PrivacyRules
from investigations.workflow.views import sent, show
from projects.models import Actor, Project
from projects.pages.views import go_to, project_page, refusal_shown_on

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


@project_page()
def sanitizing_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    investigation = open_investigation(id, actor)
    form = forms.RuleForm(sent(request, "correct"), initial=request.GET.dict())
    pieces = investigation.evidence.select_related("details").order_by("number")
    asked = request.GET.get("evidence", "")
    recording = pieces.filter(contextual=False).last()
    piece = numbered(pieces, int(asked[:9])) if asked.isdecimal() else recording or numbered(pieces, 1)
    here = f"{request.path}?evidence={piece.number}"
    if sent(request, "again"):
        correcting.correct(investigation, None, actor=actor)
        return go_to(request, here)
    if form.is_valid():
        with refusal_shown_on(form):
            given = form.cleaned_data
            rule = rules.rule_from({given["by"]: given["match"], "treat": given["treat"]})
            correcting.correct(investigation, rule, actor=actor)
            return go_to(request, here)
    return show(
        request,
        investigation,
        "investigation-sanitizing",
        form=form,
        pieces=pieces,
        piece=piece,
        findings=sorted(
            piece.origin.report.findings, key=lambda finding: (finding.treatment != "secret", finding.treatment)
        ),
        kept=correcting.kept_fields(piece),
        policy=rules.policy_for(actor.project),
    )


@project_page()
def policy_page(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    current = rules.policy_for(actor.project)
    text = _text(current) if current.rules or current.identifiers else EXAMPLE
    form = forms.PolicyForm(request.POST or None, initial={"text": text, "based_on": current.version})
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
    return render(request, "investigations/workflow/policy.html", context, status=400 if form.errors else 200)


def _history(project: Project) -> list[tuple[PrivacyRules, list[tuple[str, str]]]]:
    """The latest versions, each with what it changed."""
    versions = list(rules.versions_of(project).select_related("changed_by")[: VERSIONS_SHOWN + 1])
    opened = vault.unseal_many([version.content for version in versions], Policy)
    policies = [*(opened.get(version.content_id, Policy()) for version in versions), Policy()]
    return [(version, _diff(policies[at + 1], policies[at])) for at, version in enumerate(versions[:VERSIONS_SHOWN])]


def _text(policy: Policy) -> str:
    return documents.dump(replace(policy, version=0))


def _diff(older: Any, newer: Any) -> list[tuple[str, str]]:
    return [line for line in policy_diff(replace(older, version=0), replace(newer, version=0)) if line[1] != "{}"]
