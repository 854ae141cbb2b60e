from capsules.runs.models import Run
from faultcap.spec.journal import CallBlocked
from fixtures_app.live import approvals
from projects.models import Actor
from projects.pages.slots import Fragment, fills


@fills("run.notices", 20)
def live_calls_need_approval(actor: Actor, run: Run) -> Fragment | None:
    if run.outcome not in ("policy_blocked", "provisioning_failed"):
        return None
    unapproved = set(approvals.needing_approval(run.target)) - approvals.approvals_of(run).keys()
    if not unapproved or run.withheld or not unapproved & {call.dependency for call in run.journal().of(CallBlocked)}:
        return None
    explicit = {name: run.target.spec.dependencies[name] for name in approvals.needing_approval(run.target)}
    return Fragment("fixtures_app/live/notice.html", {"run": run, "dependencies": explicit})
