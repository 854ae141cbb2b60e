"""Runs regression cases on a candidate, which makes every base itself."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from faultcap import seam
from faultcap.gate.cases import EXPIRY_WARNING_DAYS, Case, Facts
from faultcap.gate.rules import CaseResult, case_result, earned, not_run
from faultcap.judge import repeats
from faultcap.limits import limit
from faultcap.runner.gateway.answers import Answers, FixtureIndex
from faultcap.runner.runner import Runner
from faultcap.spec.fixtures import Fixture
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Gap, Result
from faultcap.spec.rules.recipes import check_recipe
from faultcap.spec.target import Target
from faultcap.trial import Trial, run_trial


def try_recipe(
    runner: Runner, target: Target, recipe: Recipe, fixtures: list[Fixture], facts: Facts, **options: Any
) -> Trial | Gap:
    """Runs it as often as its flakiness asks, and stops at the first run that does not pass."""
    for problem in check_recipe(recipe, target):
        return Gap(outcome="measurement_failed", reason=f"its recipe does not fit the target {target.name}: {problem}")
    answers = Answers(fixtures=FixtureIndex(fixtures, target))
    trials = []
    for _ in range(min(facts.reproduced.runs_needed, limit("repeats"))):
        trials.append(run_trial(runner, recipe, answers=answers, **options))
        if not trials[-1].passed:
            break
    results = [trial.result for trial in trials]
    return Trial(repeats.combine(results), [trial.journal for trial in trials], repeats.deciding(results))


def result_of(tried: Trial | Gap, facts: Facts, build: str) -> Result:
    if isinstance(tried, Gap):
        return not_run(tried, build)
    return earned(tried.result, facts.assertions, facts.reproduced.runs_needed)


def for_minimized(facts: Facts, minimized: Recipe) -> Facts:
    """Minimizing keeps one failure, and may drop the other assertions that failed beside it."""
    kept = {assertion.id for assertion in minimized.assertions}
    return replace(facts, assertions=[name for name in facts.assertions if name in kept] or facts.assertions)


def run_case(case: Case, runner: Runner, target: Target, build: str) -> CaseResult:
    today = seam.now().date()
    if (contents := case.contents) is None:
        gap = case.gap or Gap(outcome="capture_incomplete", reason="it has no recipe")
        return case_result(case.name, None, [not_run(gap, build)], today)
    plans = [(contents.recipe, contents.facts)]
    if contents.minimized:
        plans.append((contents.minimized, for_minimized(contents.facts, contents.minimized)))
    results = [
        result_of(try_recipe(runner, target, recipe, contents.fixtures, facts), facts, build) for recipe, facts in plans
    ]
    result = case_result(case.name, contents.facts, results, today)
    if case.expires and (case.expires - today).days <= EXPIRY_WARNING_DAYS:
        return replace(result, warning=f"it expires on {case.expires}, and will then block until it is retired")
    return result


def run_cases(
    cases: list[Case], runner: Runner, target: Target, build: str, on_result: Callable[[CaseResult], None]
) -> list[CaseResult]:
    results = []
    for case in cases:
        results.append(run_case(case, runner, target, build))
        on_result(results[-1])
    return results
