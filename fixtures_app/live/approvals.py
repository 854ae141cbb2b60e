"""An approval is for one run, and is given as that run is started."""

from collections.abc import Sequence

from django.db import transaction

from capsules import ledger, runs
from capsules.runs.models import RegisteredTarget, Run
from fixtures_app.fixtures.models import branch_of
from fixtures_app.fixtures.placing import UnknownDependency
from fixtures_app.fixtures.replays import put_on_branch
from fixtures_app.live.models import LiveApproval
from projects.models import Actor, Role


def needing_approval(target: RegisteredTarget) -> list[str]:
    return [name for name, dependency in target.spec.dependencies.items() if dependency.mode == "live_explicit"]


def approvals_of(run: Run) -> dict[str, str]:
    """One that was given by someone who has since lost the role or left no longer counts."""
    given = run.live_approvals.select_related("approved_by")
    return {one.tool: str(who) for one in given if (who := one.approved_by).is_active and who.has(Role.APPROVER)}


@transaction.atomic
def start_approved(plan: runs.Plan, dependencies: Sequence[str], *, actor: Actor) -> Run:
    """Start a run that may call these `live_explicit` dependencies."""
    explicit = needing_approval(plan.target)
    for name in dependencies:
        actor.require(Role.APPROVER)
        if name not in explicit:
            raise UnknownDependency(name, explicit, "live_explicit dependency")
    run = runs.start_run(plan, actor=actor)
    for name in sorted(set(dependencies)):
        given = LiveApproval.objects.create(project=run.project, scope=run.scope, run=run, tool=name, approved_by=actor)
        ledger.record(run.project, actor, "live_calls.approved", run.id, approval=given.id)
    return run


@transaction.atomic
def run_again_approved(earlier: Run, dependencies: Sequence[str], *, actor: Actor) -> Run:
    plan = runs.Plan(earlier.target, earlier.build, earlier.recipe, earlier.repeat).following(earlier)
    run = start_approved(plan, dependencies, actor=actor)
    if branch := branch_of(earlier):
        put_on_branch(run, branch, earlier, actor=actor)
    return run
