"""Judges one run: a pure function of its recipe and its journal."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from faultcap.judge.assertions import check, tool_assertions
from faultcap.judge.gaps import find_gaps, missing_bodies, unmeasured
from faultcap.judge.orders import why_orders_show_nothing
from faultcap.judge.progress import after_setup, unfinished_steps, unfired_faults
from faultcap.judge.repeats import PRECEDENCE, tally
from faultcap.spec.journal import (
    FixtureRequired,
    FixtureUsed,
    Journal,
    OrdersTried,
    RunFinished,
    ScenarioBroke,
    StatementsMissed,
    ToolReported,
    WorkspaceOpened,
)
from faultcap.spec.observations import Observations
from faultcap.spec.recipe import Recipe, flatten
from faultcap.spec.result import AssertionResult, Count, Coverage, FixtureUse, Gap, Requirement, Result


def judge(recipe: Recipe, journal: Journal) -> Result:
    result = judge_order(recipe, journal)
    if result.outcome == "passed" and (doubt := why_orders_show_nothing(recipe, journal)):
        result = replace(result, outcome="measurement_failed", reason=doubt, repeats=tally(["measurement_failed"]))
    for tried in journal.of(OrdersTried):
        coverage = replace(result.coverage, orders=Count(done=tried.done, of=tried.of))
        result = replace(
            result, coverage=coverage, order=None if tried.doubt or result.outcome == "passed" else tried.order
        )
    return result


def judge_order(recipe: Recipe, journal: Journal) -> Result:
    """What this one journal shows, whatever other orders its recipe has."""
    observations = Observations.of(journal)
    # A fault at a dependency is known not to have fired only once the run is over, too late to break it there.
    observations.broken |= bool(unfired_faults(recipe, journal)) or not journal.of(RunFinished)
    if not journal.of(RunFinished):
        observations.why_broken = "the run was cut short"
    elif unfired_faults(recipe, journal) and all("did not fire" in each.reason for each in journal.of(ScenarioBroke)):
        observations.why_broken = "a fault did not fire"
    reports = [event for event in after_setup(journal) if isinstance(event, ToolReported)]
    assertions = [check(assertion, observations) for assertion in recipe.assertions]
    assertions += [assertion for report in reports for assertion in tool_assertions(report)]
    gaps = [*find_gaps(recipe, journal), *_needed_bodies(journal, assertions), *_assertion_gaps(assertions)]
    decisive, *others = sorted(dict.fromkeys(gaps), key=lambda gap: PRECEDENCE.index(gap.outcome)) or [
        Gap(outcome="passed", reason=f"{len(assertions)} of {len(assertions)} assertions held")
    ]
    workspace = next(reversed(journal.of(WorkspaceOpened)), None)
    return Result(
        outcome=decisive.outcome,
        reason=decisive.reason,
        build=journal.manifest.build,
        assertions=assertions,
        coverage=_coverage(recipe, journal, assertions),
        repeats=tally([decisive.outcome]),
        isolation=workspace.isolation if workspace else "none",
        not_measured=[*(workspace.not_measured if workspace else ()), *_skipped(reports), *_missed(journal)],
        versions=journal.versions,
        # Further failed assertions are no gap in what was measured; `assertions` lists them.
        gaps=[gap for gap in others if not gap.outcome == decisive.outcome == "assertion_failed"],
        requirements=_requirements(journal),
        fixtures_used=_fixtures_used(journal),
    )


def _needed_bodies(journal: Journal, assertions: Sequence[AssertionResult]) -> Iterator[Gap]:
    """A failure stands if the bodies that the assertions read are whole. Anything else needs every body."""
    events = after_setup(journal)
    if any(assertion.verdict == "failed" for assertion in assertions):
        read = {seq for assertion in assertions for seq in assertion.events}
        events = [event for event in events if event.seq in read]
    return missing_bodies(events)


def _assertion_gaps(assertions: Sequence[AssertionResult]) -> Iterator[Gap]:
    if not assertions:
        yield unmeasured("the recipe has no assertion, so nothing was checked")
    for assertion in assertions:
        if assertion.verdict == "failed":
            yield Gap(outcome="assertion_failed", reason=f"{assertion.id}: {assertion.reason}")
        elif assertion.verdict == "unmeasured":
            yield unmeasured(f"{assertion.id}: {assertion.reason}")


def _coverage(recipe: Recipe, journal: Journal, assertions: Sequence[AssertionResult]) -> Coverage:
    steps, faults = sum(1 for _ in flatten(recipe.steps)), len(recipe.faults)
    return Coverage(
        steps=Count(done=steps - len(unfinished_steps(recipe, journal)), of=steps),
        faults=Count(done=faults - len(unfired_faults(recipe, journal)), of=faults),
        assertions=Count(done=sum(each.verdict != "unmeasured" for each in assertions), of=len(assertions)),
    )


def _skipped(reports: Sequence[ToolReported]) -> Iterator[str]:
    for report in reports:
        if skipped := sum(case.result == "skipped" for case in report.cases):
            yield f"{skipped} of {len(report.cases)} cases of {report.step}, which {report.tool} skipped"


def _missed(journal: Journal) -> Iterator[str]:
    return (f"Statements on {each.database}: {each.reason}." for each in journal.of(StatementsMissed))


def _requirements(journal: Journal) -> list[Requirement]:
    """One for each distinct call: a target that retries a missed call does not need more fixtures."""
    first: dict[tuple[str, str], Requirement] = {}
    for miss in journal.of(FixtureRequired):
        requirement = Requirement(
            tool=miss.tool, args=miss.args, args_hash=miss.args_hash, occurrence=miss.occurrence, nearest=miss.nearest
        )
        first.setdefault((miss.tool, miss.args_hash), requirement)
    return list(first.values())


def _fixtures_used(journal: Journal) -> list[FixtureUse]:
    uses = {
        (use.tool, use.args_hash, use.provenance, use.fixture): FixtureUse(
            tool=use.tool,
            args_hash=use.args_hash,
            provenance=use.provenance,
            fixture=use.fixture,
            evidence=use.evidence,
        )
        for use in journal.of(FixtureUsed)
    }
    return list(uses.values())
