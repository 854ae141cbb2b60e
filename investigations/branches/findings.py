"""A finding: what a run shows, and what that rests on. It is built when read, so it is never behind a revocation."""

import msgspec

from capsules import vault
from capsules.runs.models import Capsule, Run
from faultcap.judge.opaque import numbered
from faultcap.judge.timeline import counted
from faultcap.spec.common import Scalar
from faultcap.spec.journal import PhaseStarted
from faultcap.spec.recipe import AtDatabase, AtStep, Order, Place, Recipe
from faultcap.spec.result import Outcome, Result
from fixtures_app.fixtures.reliance import as_journalled, rests_on, used_by
from investigations.anomalies import headings
from investigations.anomalies.contents import Heading
from investigations.anomalies.models import Anomaly
from investigations.branches import changes, statement
from investigations.branches.divergence import divergence
from investigations.branches.models import branch_holding
from investigations.branches.statement import Against, Alternative, Conclusion, Failed, Finding, Untrusted
from projects.errors import Conflict

MEASURED: tuple[Outcome, ...] = ("passed", "assertion_failed")
SHOWN = 20


def finding_of(subject: Run | Capsule | Anomaly) -> Finding:
    if isinstance(subject, Anomaly):
        return _of_anomaly(subject)
    vault.require(subject.content)
    return _of_run(subject) if isinstance(subject, Run) else _of_capsule(subject)


def _of_run(run: Run) -> Finding:
    result = run.result
    if result is None:
        raise Conflict(f"This run is {run.state}, so it has no finding yet.", code="run_not_finished")
    fixtures, earlier = rests_on(run), _against(run)
    all_fixtures = [*fixtures, *(earlier.fixtures if earlier else ())]
    finding = Finding(
        subject="run",
        id=run.id,
        outcome=result.outcome,
        executor_backed=_ran_the_steps(run, result),
        sensitive_to_fixture=any(one.is_supplied for one in all_fixtures),
        stale=any(one.is_withdrawn for one in all_fixtures),
        repeats=result.repeats,
        faults=[f"{fault.kind} at {_place(fault.place)}" for fault in run.recipe.faults],
        order=_order(result.order, run.recipe) if result.order else None,
        clock=run.recipe.clock,
        fixtures=fixtures,
        earlier=earlier,
        alternatives=_alternatives(run, result),
        untrusted=_untrusted(run.recipe.title, result, run.given.variables),
    )
    return _stated(finding, statement.of_run(finding, run.target.name, run.build))


def _ran_the_steps(run: Run, result: Result) -> bool:
    if run.withheld:
        return result.outcome in MEASURED or result.coverage.steps.done > 0
    return any(event.phase == "steps" for event in run.journal().of(PhaseStarted))


def _of_capsule(capsule: Capsule) -> Finding:
    """An imported capsule's journal was written elsewhere, so it is a report and not a reproduction."""
    contents = capsule.contents
    if capsule.run and capsule.run.content.is_live:
        return _of_run(capsule.run)
    fixtures = as_journalled(contents.result.fixtures_used)
    finding = Finding(
        subject="capsule",
        id=capsule.id,
        sensitive_to_fixture=any(one.is_supplied for one in fixtures),
        fixtures=fixtures,
        untrusted=_untrusted(contents.title, contents.result, contents.variables),
    )
    return _stated(
        finding, statement.of_evidence(finding, "A capsule whose run is not in this store reports a failure")
    )


def _of_anomaly(anomaly: Anomaly) -> Finding:
    headings.renew_own(anomaly)
    vault.require(anomaly.content)
    finding = Finding(
        subject="anomaly", id=anomaly.id, untrusted=Untrusted(title=vault.unseal(anomaly.content, Heading).title)
    )
    return _stated(finding, statement.of_evidence(finding, f"A failure was reported {counted(anomaly.count, 'time')}"))


def _stated(finding: Finding, words: str) -> Finding:
    return msgspec.structs.replace(finding, statement=words)


def _untrusted(title: str, result: Result, variables: dict[str, Scalar]) -> Untrusted:
    failed = [Failed(one.id, one.observed, one.expected) for one in result.assertions if one.verdict == "failed"]
    return Untrusted(title=title, reason=result.reason, failed=failed, variables=variables)


def _against(run: Run) -> Against | None:
    branch = branch_holding(run)
    if branch is None or (earlier := branch.earlier) is None or not earlier.content.is_live:
        return None
    ours, theirs = rests_on(run), rests_on(earlier)
    before = {(one.tool, one.args_hash): one.fixture for one in theirs}
    replaced = {one.tool for one in ours if before.get((one.tool, one.args_hash), one.fixture) != one.fixture}
    return Against(
        branch=branch.id,
        run=earlier.id,
        outcome=earlier.outcome,  # type: ignore[arg-type]
        changes=[*changes.differences(earlier, run), *(f"the answer of {tool}" for tool in sorted(replaced))],
        divergence=divergence(earlier, run),
        fixtures=theirs,
    )


def _alternatives(run: Run, result: Result) -> list[Alternative]:
    found = []
    for branch in run.branches.select_related("replaces").order_by("-created_at").exclude(replaces=None)[:SHOWN]:
        # Its first run, since only that one is sure to differ in the fixture alone.
        other = branch.runs.last()
        if branch.replaces and other and other.content.is_live:
            found.append(
                Alternative(
                    replaces=branch.replaces.id,
                    tool=branch.replaces.tool,
                    run=other.id,
                    outcome=other.outcome or other.state,
                    conclusion=_conclusion(result, other),
                )
            )
    return found


def _conclusion(result: Result, other: Run) -> Conclusion:
    again = other.result
    if again is None:
        return "unmeasured" if other.job and other.job.has_ended else "pending"
    was_tried = any(row.run_id == other.id and row.content.is_live for row in used_by(other))
    if not was_tried or result.outcome not in MEASURED or again.outcome not in MEASURED:
        return "unmeasured"
    verdicts = [{one.id: one.verdict for one in each.assertions} for each in (result, again)]
    return "holds" if verdicts[0] == verdicts[1] else "changes"


def _order(order: Order, recipe: Recipe) -> str:
    return str(Order(first=statement.name(order.first), before=numbered(order, recipe).before))


def _place(at: Place) -> str:
    # Not its path, which a recipe may have taken from a recording.
    if isinstance(at, AtDatabase):
        return f"a {at.role} on {at}"
    return f"step {at}" if isinstance(at, AtStep) else str(at)
