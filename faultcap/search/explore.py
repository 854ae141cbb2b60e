"""Derives variants from a passing recipe, runs each on its own, and minimizes every distinct failure."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from faultcap.errors import Refusal
from faultcap.judge.assertions import expectation
from faultcap.judge.remedies import remedy
from faultcap.search.editing import map_steps
from faultcap.search.failure import Symptom, failed_assertions
from faultcap.search.minimize import OnAttempt, Rules, minimize
from faultcap.search.passes import INSIDE_STEPS, WHOLE_STEPS
from faultcap.search.provenance import ENDING_LABELS, Reduction, Size
from faultcap.search.report import Discovery, Exploration, KindCoverage, Tried, VariantVerdict
from faultcap.search.runs import Budget, Ending, Oracle, Run, Runs, Stopped
from faultcap.search.variants import KINDS, is_taken
from faultcap.search.variants.variant import Baseline, Variant, answers, unused_name
from faultcap.spec.common import version_of
from faultcap.spec.journal import FaultFired, NoAnswer, ProcessExited, ScenarioBroke
from faultcap.spec.observations import UNLIKE_SERIAL
from faultcap.spec.recipe import Assertion, Recipe, Step, with_order

DEFAULT_VARIANTS = 200
RUNS_TO_MINIMIZE = 150
# There may be many failures, and a second look at every field doubles the runs for each and seldom removes one.
PASSES = (*WHOLE_STEPS, *(dataclasses.replace(each, first_round_only=True) for each in INSIDE_STEPS))
NOT_MINIMIZED = {
    "does_not_fail": "it failed once and then passed, so it is rare",
    "failure_not_measured": "it failed once and could not be measured again",
    "does_not_pass": "the recipe itself then failed to pass, so the variant may not be the cause",
}
OnVariant = Callable[[Tried, Run, int], None]
"""Told of each variant, its run and how many are possible, on the caller's thread."""


@dataclass(frozen=True)
class Planned:
    rank: int
    kind: str
    variant: Variant


@dataclass(frozen=True)
class Outcome:
    plan: Planned
    vary: Callable[[Recipe], Recipe]
    run: Run
    tried: Tried


def explore(
    recipe: Recipe,
    oracle: Oracle,
    *,
    state_on_disk: bool,
    seed: int = 0,
    budget: Budget | None = None,
    on_variant: OnVariant | None = None,
    on_attempt: OnAttempt | None = None,
) -> Exploration:
    """Raises Refusal if the recipe does not pass. The budget's `runs` is the number of variants to try."""
    runs = Runs(budget or Budget(runs=DEFAULT_VARIANTS))
    baseline = Baseline(_passing_run(runs, oracle, recipe), seed=seed, state_on_disk=state_on_disk)
    return Explorer(baseline, oracle, runs, on_attempt).search(seed, on_variant)


class Explorer:
    def __init__(self, baseline: Baseline, oracle: Oracle, runs: Runs, on_attempt: OnAttempt | None) -> None:
        self._baseline, self._oracle, self._runs, self._on_attempt = baseline, oracle, runs, on_attempt
        self._no_5xx = _no_5xx(baseline, frozenset())
        self._tried: list[Tried] = []
        self._failures: dict[str, tuple[Outcome, int]] = {}

    def search(self, seed: int, on_variant: OnVariant | None) -> Exploration:
        plan, ending = self._plan(), self._ending(None)
        jobs = self._runs.budget.jobs
        try:
            for batch in [plan[start : start + jobs] for start in range(0, len(plan), jobs)]:
                for outcome in self._runs.side_by_side(self._try, batch):
                    if isinstance(outcome, Planned):
                        plan.remove(outcome)
                        continue
                    self._note(outcome)
                    if on_variant:
                        on_variant(outcome.tried, outcome.run, len(plan))
        except Stopped as stop:
            ending = stop.ending
        except KeyboardInterrupt:
            self._runs.budget.cancel.set()
        found = sorted(self._failures.items(), key=lambda item: item[1][0].plan.rank)
        failures = [self._discovery(fingerprint, *each) for fingerprint, each in found]
        return Exploration(
            seed=seed,
            ending=self._ending(ending),
            possible=len(plan),
            tried=len(self._tried),
            passed=_count(self._tried, "passed"),
            untested=_count(self._tried, "untested"),
            kinds=[self._coverage(kind, plan) for kind in KINDS],
            variants=self._tried,
            failures=failures,
        )

    def _ending(self, ending: Ending | None) -> Ending:
        return "cancelled" if self._runs.budget.cancel.is_set() else ending or "complete"

    def _plan(self) -> list[Planned]:
        """The kinds take turns, each in a seeded order, so that any budget samples them all."""
        rank = itertools.count()
        by_kind = [
            [Planned(next(rank), name, variant) for variant in kind.derive(self._baseline)]
            for name, kind in KINDS.items()
        ]
        for planned in by_kind:
            self._baseline.random.shuffle(planned)
        return [each for turn in itertools.zip_longest(*by_kind) for each in turn if each]

    def _try(self, plan: Planned) -> Outcome | Planned:
        """Gives the plan back if it turns out to hold no variant."""
        if plan.variant.settle:
            settled = plan.variant.settle(lambda recipe: self._runs.make(self._oracle, recipe, "confirmation"))
            if settled is None:
                return plan
            plan = dataclasses.replace(plan, variant=settled)
        admitted: dict[str, int] = {}
        no_5xx = _no_5xx(self._baseline, plan.variant.may_fail)

        def vary(recipe: Recipe) -> Recipe:
            varied = map_steps(plan.variant.apply(recipe), lambda step: self._admitting(step, admitted.get(step.id)))
            title = f"{recipe.title or 'Explored'}: {plan.variant.description}"
            return replace(varied, title=title, assertions=[*varied.assertions, no_5xx])

        run = self._runs.make(self._oracle, vary(self._baseline.recipe), "search")
        if hidden := _hidden_5xx(run):
            admitted.update(hidden)
            run = self._runs.make(self._oracle, vary(self._baseline.recipe), "confirmation")
        verdict, reason = self._judge(plan.variant, run)
        tried = Tried(
            kind=plan.kind,
            description=plan.variant.description,
            verdict=verdict,
            reason=reason,
            alarming=verdict == "untested" and _misbehaved(run),
        )
        return Outcome(plan, vary, run, tried)

    def _admitting(self, step: Step, status: int | None) -> Step:
        """An answer that breaks an `expect` is hidden from assertions, so `expect` must let a 5xx through."""
        if status is None:
            return step
        return replace(step, expect=[*(step.expected_statuses or [self._baseline.statuses.get(step.id, 200)]), status])

    def _judge(self, variant: Variant, run: Run) -> tuple[VariantVerdict, str]:
        result = run.result
        if result.outcome not in ("passed", "assertion_failed"):
            return "untested", f"{result.outcome}: {result.reason}"
        if all(each.id != self._no_5xx.id for each in failed_assertions(run)) and (doubt := variant.doubt(run)):
            return "untested", doubt
        return "passed" if result.outcome == "passed" else "failed", result.reason

    def _note(self, outcome: Outcome) -> None:
        self._tried.append(outcome.tried)
        if outcome.tried.verdict == "failed":
            fingerprint = self._fingerprint(outcome)
            simplest, variants = self._failures.get(fingerprint, (outcome, 0))
            self._failures[fingerprint] = min(simplest, outcome, key=lambda each: each.plan.rank), variants + 1

    def _fingerprint(self, outcome: Outcome) -> str:
        """A logged error is one failure however it was reached. Anything else is told apart by what was varied."""
        failed = failed_assertions(outcome.run)
        symptom = Symptom.of(outcome.run, next((each for each in failed if each.id == self._no_5xx.id), failed[0]))
        if symptom.status and symptom.log:
            return version_of([symptom.status, sorted(symptom.log)])
        return version_of([symptom.result.id, symptom.side, symptom.status, outcome.plan.variant.subject])

    def _discovery(self, fingerprint: str, outcome: Outcome, variants: int) -> Discovery:
        recipe, notes = self._minimized(outcome)
        kept = {each.id for each in recipe.assertions}
        failed = min(failed_assertions(outcome.run), key=lambda each: each.id not in kept)
        return Discovery(
            kind=outcome.plan.kind,
            description=outcome.tried.description,
            assertion=failed.id,
            expected=expectation(failed.expected),
            observed=failed.observed,
            reason=f"{failed.id}: {failed.reason}",
            fingerprint=fingerprint,
            recipe=recipe,
            variants=variants,
            before=Size.of(outcome.run.recipe),
            after=Size.of(recipe),
            notes=notes,
        )

    def _minimized(self, outcome: Outcome) -> tuple[Recipe, list[str]]:
        """It is the plain recipe that shrinks, and must still pass: so the variation stays the cause of the failure."""
        allowed = self._runs.budget
        seconds = None if allowed.seconds is None else allowed.seconds - self._runs.seconds
        budget = dataclasses.replace(allowed, runs=RUNS_TO_MINIMIZE, seconds=seconds)
        rules = Rules(passes_on=self._oracle, keep=outcome.plan.variant.steps, passes=PASSES, budget=budget)
        order = outcome.run.result.order

        def vary(recipe: Recipe) -> Recipe:
            return with_order(_cheapest(outcome.vary(recipe), outcome.run), order)

        def on_attempt(attempt: Reduction, run: Run) -> None:
            nonlocal order
            order = run.result.order if attempt.verdict == "accepted" else order
            if self._on_attempt:
                self._on_attempt(attempt, run)

        try:
            result = minimize(self._baseline.recipe, lambda recipe: self._oracle(vary(recipe)), rules, on_attempt)
        except Refusal as refusal:
            why = NOT_MINIMIZED.get(refusal.code, "the search had ended")
            return vary(self._baseline.recipe), [f"Not minimized: {why}."]
        notes = [f"It failed in {result.final_rate or result.original_rate}."]
        if result.ending != "complete":
            notes.append(f"Minimizing stopped early: {ENDING_LABELS[result.ending]}.")
        return vary(result.recipe), notes

    def _coverage(self, kind: str, plan: Sequence[Planned]) -> KindCoverage:
        tried = [each for each in self._tried if each.kind == kind]
        return KindCoverage(
            kind=kind,
            possible=sum(each.kind == kind for each in plan),
            tried=len(tried),
            failed=_count(tried, "failed"),
            untested=_count(tried, "untested"),
            is_taken=not any(each.kind == kind for each in plan) and is_taken(KINDS[kind], self._baseline),
        )


def _passing_run(runs: Runs, oracle: Oracle, recipe: Recipe) -> Run:
    try:
        (run,) = runs.repeat(oracle, recipe, 1)
    except Stopped as stop:
        raise Refusal("The search stopped before the recipe had run, so nothing was tried.", code=stop.ending) from None
    if run.result.outcome != "passed":
        has_failed = run.result.outcome == "assertion_failed"
        advice = "Minimize that failure, or explore a build that passes." if has_failed else remedy(run.result)
        raise Refusal(
            f"Exploring starts from a recipe that passes, and on the build {run.result.build} this one ends "
            f"{run.result.outcome} ({run.result.reason}). {advice}",
            code="does_not_pass",
        )
    return run


def _cheapest(recipe: Recipe, failing: Run) -> Recipe:
    """Where another assertion shows a race, the failing order needs no serial runs beside it."""
    others = [each for each in recipe.assertions if each.observe != UNLIKE_SERIAL]
    shown = {each.id for each in others} & {each.id for each in failed_assertions(failing)}
    return replace(recipe, assertions=others) if shown else recipe


def _no_5xx(baseline: Baseline, may_fail: frozenset[str]) -> Assertion:
    """A step that answers 5xx in the passing run is meant to."""
    meant = sorted(may_fail | {step for step, status in baseline.statuses.items() if status >= 500})
    unless = f" && !(r.step in {json.dumps(meant)})" if meant else ""
    name = unused_name("no_5xx", {assertion.id for assertion in baseline.recipe.assertions})
    return Assertion(id=name, kind="safety", observe=f"size(responses.filter(r, r.status >= 500{unless}))", equals=0)


def _hidden_5xx(run: Run) -> dict[str, int]:
    broke_at = {event.step for event in run.journal.of(ScenarioBroke)}
    return {answer.step: answer.status for answer in answers(run) if answer.step in broke_at and answer.status >= 500}


def _misbehaved(run: Run) -> bool:
    journal = run.journal
    broke_at = {event.step for event in journal.of(ScenarioBroke)}
    faults = {event.seq for event in journal.of(FaultFired)}
    silent = any(event.step in broke_at and event.cause not in faults for event in journal.of(NoAnswer))
    return silent or bool(journal.of(ProcessExited)) or run.result.outcome == "policy_blocked"


def _count(tried: Sequence[Tried], verdict: VariantVerdict) -> int:
    return sum(each.verdict == verdict for each in tried)
