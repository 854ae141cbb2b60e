"""Runs a baseline and a candidate from one base; or a baseline against itself, to learn what is noise."""

import time
from collections.abc import Callable
from typing import Any

import msgspec

from faultcap.judge.compare.learning import Learner, Unexplained
from faultcap.judge.compare.rows import Side, side_of
from faultcap.orders import OrderRun, decided, in_order, player, run_once, until_decided
from faultcap.runner.runner import BaseFailed, Runner
from faultcap.spec.journal import Journal, OrdersTried
from faultcap.spec.policy import Policy, Rule, RuleKind
from faultcap.spec.recipe import Order, Recipe, Step, interleaved, with_order

STEADY_RUNS = 7
"""A list of two items in random order slips through this many runs once in 128 times."""
MOST_RUNS_PER_STEADY_RUN = 4
CLOCK_TICK_SECONDS = 1.0


class ProposedRule(msgspec.Struct, frozen=True):
    kind: RuleKind
    rule: Rule


class Learning(msgspec.Struct, frozen=True, kw_only=True):
    runs: int
    policy: Policy | None = None
    """The starting policy with the proposed rules added; None if the baseline was not measured."""
    proposed: list[ProposedRule] = []
    unexplained: list[Unexplained] = []
    reason: str = ""
    """Why the proposal cannot be relied on to make the baseline identical to itself."""


def run_pair(baseline: Runner, candidate: Runner, recipe: Recipe, **run_options: Any) -> tuple[Journal, Journal]:
    """One after the other, so that neither side's load changes the other's timing."""
    try:
        base = baseline.base_for(recipe, **run_options)
    except BaseFailed as failure:
        # Nothing can be compared now, but the candidate's own contracts can still be judged.
        return failure.journal, run_once(candidate, recipe, **run_options)
    options = {"base": base, **run_options}
    if group := interleaved(recipe):
        return _in_one_order(baseline, candidate, recipe, group, options)
    return run_once(baseline, recipe, **options), run_once(candidate, recipe, **options)


def _in_one_order(
    baseline: Runner, candidate: Runner, recipe: Recipe, group: Step, options: dict[str, Any]
) -> tuple[Journal, Journal]:
    """Each side is judged on all its orders, and shows the one that did not pass on either, if there is one."""
    first = until_decided(baseline, recipe, **options)
    order = _order_of(decided(group, first))
    second = until_decided(candidate, with_order(recipe, order), **options)
    if any(each.outcome != "passed" for each in second):
        order = _order_of(decided(group, second))

    def showing(runner: Runner, tried: list[OrderRun]) -> Journal:
        shown = next((each for each in tried if each.order == order), None)
        if shown is None and all(each.outcome == "passed" for each in tried):
            shown = in_order(player(runner, **options), recipe, order, tried)
            tried = tried if shown.outcome == "passed" else [*tried, shown]
        return decided(group, tried, shown)

    return showing(baseline, first), showing(candidate, second)


def _order_of(journal: Journal) -> Order:
    return journal.of(OrdersTried)[0].order


def learn(
    runner: Runner,
    recipe: Recipe,
    start: Policy,
    steady: int = STEADY_RUNS,
    on_run: Callable[[int], None] | None = None,
    **run_options: Any,
) -> Learning:
    """Runs the baseline until `steady` runs in a row have called for no new rule."""
    try:
        base = runner.base_for(recipe, **run_options)
    except BaseFailed as failure:
        return Learning(runs=0, reason=_unusable(side_of(recipe, failure.journal)) or "The base could not be made.")
    learner, order, quiet, runs = None, None, 0, 0
    while quiet < steady and runs <= steady * MOST_RUNS_PER_STEADY_RUN:
        runs += 1
        if order:
            journal = runner.run(with_order(recipe, order), base=base, **run_options)
        else:
            journal = run_once(runner, recipe, base=base, **run_options)
            order = _order_of(journal) if interleaved(recipe) else None
        side = side_of(recipe, journal)
        if reason := _unusable(side):
            return Learning(runs=runs, reason=reason)
        if learner is None:
            learner = Learner(side, start)
            # A time in whole seconds would otherwise look like a constant in a quick recipe.
            time.sleep(CLOCK_TICK_SECONDS)
        else:
            quiet = 0 if learner.add(side) else quiet + 1
        if on_run:
            on_run(runs)
    assert learner
    unexplained = list(learner.unexplained.values())
    reason = "" if quiet >= steady else f"After {runs} runs, new noise was still turning up."
    if unexplained:
        reason = "The baseline differs from itself in ways that no rule may hide."
    return Learning(
        runs=runs,
        policy=learner.policy,
        proposed=[ProposedRule(*each) for each in learner.proposed],
        unexplained=unexplained,
        reason=reason,
    )


def _unusable(side: Side) -> str | None:
    doubts = [scope.doubt for scope in side.scopes.values() if scope.doubt]
    if doubts or not side.scopes:
        return f"The baseline was not measured: {doubts[0] if doubts else 'it has no scope to compare'}."
    return None
