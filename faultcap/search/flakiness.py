"""Measures how reliably a recipe fails, before anything is concluded from a run that does not."""

import math
from collections.abc import Sequence

from faultcap.errors import Refusal
from faultcap.search.provenance import Rate
from faultcap.search.runs import Oracle, Run, Runs, Stopped
from faultcap.spec.recipe import Recipe

STEADY_RUNS = 4
RUNS_TO_SEE_IT_FAIL = 10
FLAKY_RUNS = 20
MOST_REPEATS = 40
TOLERATED_MISS = 0.05


def measure(runs: Runs, oracle: Oracle, recipe: Recipe, verb: str = "minimize", *, is_flaky: bool = False) -> list[Run]:
    """Runs of the original, among them at least one failure. Refuses a recipe that shows none."""
    # The first runs alone: it makes the base that the others share.
    seen = list(runs.repeat(oracle, recipe, 1))
    recipe = seen[0].first_in(recipe)
    try:
        while missing := _runs_wanted(seen, is_flaky) - len(seen):
            seen.extend(runs.repeat(oracle, recipe, min(missing, runs.budget.jobs)))
    except Stopped:
        if not failing(seen):
            raise
    if not failing(seen):
        raise _not_failing(seen, verb)
    return seen


def failing(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.result.outcome == "assertion_failed"]


def repeats_for(rate: Rate) -> int:
    """How many clean runs it takes to believe that a candidate has lost a failure seen at this rate."""
    if rate.failed == rate.runs:
        return 1
    cautious = max(rate.failed - 1, 0.5) / rate.runs
    return min(MOST_REPEATS, math.ceil(math.log(TOLERATED_MISS) / math.log(1 - cautious)))


def _runs_wanted(seen: Sequence[Run], is_flaky: bool) -> int:
    failures = len(failing(seen))
    if seen[0].result.coverage.orders and not failures:
        return len(seen)  # Its orders were forced, so more runs would leave no more to chance.
    if failures:
        return max(len(seen), STEADY_RUNS if failures == len(seen) and not is_flaky else FLAKY_RUNS)
    if any(run.result.outcome == "passed" for run in seen):
        return RUNS_TO_SEE_IT_FAIL
    # A race can break a scenario now and then. A target that does not start, or is blocked, will not change its mind.
    return STEADY_RUNS if seen[0].result.outcome == "measurement_failed" else len(seen)


def _not_failing(seen: Sequence[Run], verb: str) -> Refusal:
    passed = sum(run.result.outcome == "passed" for run in seen)
    result = seen[-1].result
    if passed:
        return Refusal(
            f"The recipe does not fail on the build {result.build}: it passed {passed} of {len(seen)} runs, so there "
            f"is nothing to {verb}. Choose the build that has the bug, or add an assertion that shows it.",
            code="does_not_fail",
        )
    return Refusal(
        f"The recipe does not fail in a measurable way: its outcome is {result.outcome} ({result.reason}). "
        f"Only a failed assertion can be {verb}d, so put that right first.",
        code="failure_not_measured",
    )
