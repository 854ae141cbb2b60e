"""Runs regression cases on a candidate, which makes every base itself."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from faultcap import seam
from faultcap.gate.cases import EXPIRY_WARNING_DAYS, Case, Facts, for_minimized
from faultcap.gate.proofs import check_proof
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


def run_case(case: Case, runner: Runner, cancel: threading.Event | None = None) -> CaseResult:
    today, build = seam.now().date(), runner.build
    if (contents := case.contents) is None:
        gap = case.gap or Gap(outcome="capture_incomplete", reason="it has no recipe")
        return case_result(case.name, None, [not_run(gap, build)], today)
    proved, facts = check_proof(case, runner.target_file, cancel), contents.facts
    if proof := proved.proof:
        # An edit may have made the failure rarer.
        seen = replace(facts.reproduced, runs=proof.runs, failed=proof.failed)
        facts = replace(facts, reproduced=max(facts.reproduced, seen, key=lambda each: each.runs_needed))
    plans = [(contents.recipe, facts)]
    if contents.minimized:
        plans.append((contents.minimized, for_minimized(facts, contents.minimized)))
    if proved.blocks:
        results = [not_run(Gap(outcome="measurement_failed", reason=f"unproved: {proved.note}"), build)]
    else:
        results = [
            result_of(try_recipe(runner, runner.target, recipe, contents.fixtures, each, cancel=cancel), each, build)
            for recipe, each in plans
        ]
    result = replace(case_result(case.name, facts, results, today), proof=proved.state, proof_note=proved.note)
    if case.expires and (case.expires - today).days <= EXPIRY_WARNING_DAYS:
        return replace(result, warning=f"it expires on {case.expires}, and will then block until it is retired")
    return result


def run_cases(
    cases: list[Case], runner: Runner, on_result: Callable[[CaseResult], None], jobs: int = 1
) -> list[CaseResult]:
    """`jobs` at a time. The results come in the order of the cases."""
    results, cancel = [], threading.Event()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for result in pool.map(lambda case: run_case(case, runner, cancel), cases):
                results.append(result)
                on_result(result)
        finally:
            cancel.set()
    return results
