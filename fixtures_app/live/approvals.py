"""An approval is for one run, and is given as that run is started."""

from collections.abc import Callable, Sequence
from functools import partial

from django.db import transaction

from capsules import ledger, runs
from capsules.runs.models import RegisteredTarget, Run
from fixtures_app.fixtures.models import branch_of
from fixtures_app.fixtures.placing import UnknownTool
from fixtures_app.fixtures.replays import put_on_branch
from fixtures_app.live.models import LiveApproval
from projects.models import Actor, Role


def needing_approval(target: RegisteredTarget) -> list[str]:
    return [name for name, dependency in target.spec.dependencies.items() if dependency.mode == "live_explicit"]


def approvals_of(run: Run) -> dict[str, str]:
    """One that was given by someone who has since lost the role or left no longer counts."""
    given = run.live_approvals.select_related("approved_by")
    return {one.tool: str(who) for one in given if (who := one.approved_by).is_active and who.has(Role.APPROVER)}


def approve(tools: Sequence[str], plan: runs.Plan, actor: Actor) -> Callable[[Run], None]:
    """Checks now, and returns what to call with the run in the transaction that starts it."""
    explicit = needing_approval(plan.target)
    for tool in tools:
        actor.require(Role.APPROVER)
        if tool not in explicit:
            raise UnknownTool(tool, explicit, "live_explicit dependency")
    return partial(_grant, set(tools), actor)


def _grant(tools: set[str], actor: Actor, run: Run) -> None:
    for tool in sorted(tools):
        given = LiveApproval.objects.create(project=run.project, scope=run.scope, run=run, tool=tool, approved_by=actor)
        ledger.record(run.project, actor, "live_calls.approved", run.id, approval=given.id)


@transaction.atomic
def run_again_approved(earlier: Run, tools: Sequence[str], *, actor: Actor) -> Run:
    plan = runs.Plan(earlier.target, earlier.build, earlier.recipe, earlier.repeat).following(earlier)
    grant = approve(tools, plan, actor)
    run = runs.start_run(plan, actor=actor)
    grant(run)
    if branch := branch_of(earlier):
        put_on_branch(run, branch, earlier, actor=actor)
    return run
