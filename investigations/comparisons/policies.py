"""A project's comparator policy: its versions, and the learnt rules that an approver accepts into it."""

from collections.abc import Collection

from django.db import transaction
from msgspec.structs import replace

from capsules import ledger, vault
from faultcap.errors import Refusal
from faultcap.spec.policy import DEFAULT_POLICY, MOST_RULES, Policy
from investigations.comparisons.models import ComparatorPolicy, PolicyProposal
from projects.actors.members import lock_project
from projects.errors import Conflict
from projects.models import Actor, Project, Role

VERSIONS = ComparatorPolicy.objects.select_related("content", "saved_by").order_by("-version")


def version_in_force(project: Project) -> ComparatorPolicy | None:
    """None means the default. It also takes over from a version that was erased, since it hides the least."""
    newest = VERSIONS.filter(project=project).first()
    return newest if newest and newest.content.is_live else None


def policy_in_force(project: Project) -> Policy:
    version = version_in_force(project)
    return version.policy if version else DEFAULT_POLICY


def newest_number(project: Project) -> int:
    return VERSIONS.filter(project=project).values_list("version", flat=True).first() or 0


@transaction.atomic
def save_policy(policy: Policy, *, actor: Actor, based_on: int | None = None) -> ComparatorPolicy:
    """`based_on` is the version that was edited, so that two approvers cannot undo each other unawares."""
    actor.require(Role.APPROVER)
    lock_project(project := actor.project)
    current, number = version_in_force(project), newest_number(project)
    if current and current.policy == policy:
        return current
    if based_on not in (None, number):
        raise Conflict(
            f"Version {number} was saved meanwhile. Read it, then make your change to it.", code="stale_policy"
        )
    if len(policy.rules) > MOST_RULES:
        raise Refusal(f"A policy may have {MOST_RULES:,} rules at most. Remove some first.", code="too_many_rules")
    content = vault.seal(project, "comparator_policy", policy)
    saved = ComparatorPolicy.objects.create(project=project, version=number + 1, content=content, saved_by=actor)
    ledger.record(project, actor, "comparator_policy.saved", saved.id, content, version=saved.version)
    return saved


@transaction.atomic
def accept(proposal: PolicyProposal, *, actor: Actor, chosen: Collection[int] | None = None) -> ComparatorPolicy:
    """Add the proposed rules, or those of them that are `chosen` by number from 0, to the policy in force."""
    actor.require(Role.APPROVER)
    lock_project(actor.project)
    proposal = PolicyProposal.objects.get(pk=proposal.pk)
    if proposal.accepted_as:
        return proposal.accepted_as
    proposed = proposal.result.proposed if proposal.result else []
    if not proposed:
        raise Conflict("This proposal holds no rule, or is still being learnt.", code="nothing_proposed")
    if chosen is not None and not (chosen and set(chosen) <= set(range(len(proposed)))):
        raise Refusal(f"Choose at least one rule, by a number from 0 to {len(proposed) - 1}.", code="invalid_rules")
    # Evidence quotes a run. It stays with the proposal, which is erased and restricted along with that run.
    rules = [
        (each.kind, replace(each.rule, evidence=""))
        for number, each in enumerate(proposed)
        if chosen is None or number in chosen
    ]
    proposal.accepted_as = saved = save_policy(policy_in_force(actor.project).extended(rules), actor=actor)
    proposal.save()
    ledger.record(
        actor.project, actor, "policy_proposal.accepted", proposal.id, version=saved.version, rules=len(rules)
    )
    return saved
