"""Shrinks a failing recipe while it fails in the same way, and records every attempt."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field

from faultcap.errors import Refusal
from faultcap.judge.gaps import placement
from faultcap.judge.remedies import remedy
from faultcap.search import flakiness
from faultcap.search.bisection import Removal, remove_each, remove_most
from faultcap.search.editing import calmed
from faultcap.search.failure import Failure
from faultcap.search.flow import all_steps
from faultcap.search.passes import PASSES
from faultcap.search.passes.parts import Cut, Parts, Pass
from faultcap.search.provenance import KEPT_REMOVALS, ORIGINAL, AttemptVerdict, Minimization, Rate, Reduction, Size
from faultcap.search.runs import Budget, Ending, Oracle, Run, Runs, Stopped
from faultcap.spec.common import version_of
from faultcap.spec.recipe import Recipe

CONFIRMING_RUNS = 3
OnAttempt = Callable[[Reduction, Run], None]
"""Told of each attempt and the run that decided it, on the caller's thread."""


@dataclass(frozen=True)
class Rules:
    passes_on: Oracle | None = None
    """Where every reduction must pass, such as the build that has the fix."""
    keep: Set[str] = frozenset()
    """Steps that must stay."""
    passes: Sequence[Pass] = PASSES
    size_of: Callable[[Recipe], Size] = Size.of
    budget: Budget = field(default_factory=Budget)
    on_confirmed: Callable[[list[Run]], None] = lambda runs: None
    """Given the runs that measured the result's failure rate."""


@dataclass(frozen=True)
class Answer:
    verdict: AttemptVerdict
    reason: str
    run: Run
    runs: int


def minimize(
    recipe: Recipe, oracle: Oracle, rules: Rules | None = None, on_attempt: OnAttempt | None = None
) -> Minimization:
    """Raises Refusal if the recipe does not fail. Once it has, a spent budget or Ctrl-C gives the best so far."""
    rules = rules or Rules()
    runs = Runs(rules.budget)
    try:
        return Minimizer(recipe, oracle, rules, runs, on_attempt).search()
    except Stopped as stop:
        raise stopped_too_soon(stop) from None


class Minimizer:
    def __init__(self, recipe: Recipe, oracle: Oracle, rules: Rules, runs: Runs, on_attempt: OnAttempt | None) -> None:
        self._original = recipe
        self._oracle, self._rules, self._runs, self._on_attempt = oracle, rules, runs, on_attempt
        self._attempts: list[Reduction] = []
        self._passes_on = rules.passes_on
        self._parent = ORIGINAL
        self._rejected: set[str] = set()
        self._final_rate: Rate | None = None
        measured = flakiness.measure(runs, oracle, recipe)
        self._best = flakiness.failing(measured)[0].first_in(recipe)
        self._failure = Failure(flakiness.failing(measured))
        self._original_rate = self._rate(measured)
        self._repeats = flakiness.repeats_for(self._original_rate)

    def search(self) -> Minimization:
        ending: Ending = "complete"
        try:
            self._require_original_to_pass()
            self._find_a_control()
            self._round(first=True)
            self._finish()
        except Stopped as stop:
            ending = stop.ending
        except KeyboardInterrupt:
            self._rules.budget.cancel.set()
            ending = "cancelled"
        return self._report(ending)

    def _require_original_to_pass(self) -> None:
        for run in self._runs.side_by_side(self._not_passing, [self._original]):
            if run:
                raise does_not_pass(run)

    def _find_a_control(self) -> None:
        """With no build to pass on, a recipe could lose a write by never making it. So if the original passes once its
        faults and races are taken out, every reduction must too."""
        if self._passes_on is None and self._failure.symptom.is_absence and calmed(self._original) != self._original:
            self._passes_on = lambda recipe: self._oracle(calmed(recipe))
            if any(self._runs.side_by_side(self._not_passing, [self._original])):
                self._passes_on = None

    def _finish(self) -> None:
        while self._round(first=False):
            pass
        times = CONFIRMING_RUNS if self._repeats == 1 else max(flakiness.FLAKY_RUNS, self._repeats)
        confirming = list(self._runs.repeat(self._oracle, self._best, times))
        self._final_rate = self._rate(confirming)
        self._rules.on_confirmed(confirming)
        if self._repeats == 1 and self._final_rate.failed < times:
            # It is flaky after all, so a single clean run was too little to reject a candidate on.
            self._repeats = flakiness.repeats_for(self._final_rate)
            self._rejected.clear()
            self._final_rate = None
            self._finish()

    def _round(self, *, first: bool) -> bool:
        """Every pass once. Gives whether any of them removed something."""
        before, jobs = self._parent, self._rules.budget.jobs
        wrong_whoever_asks = self._rules.passes_on is not None or (self._failure.symptom.status or 0) >= 500
        for each in self._rules.passes:
            if (each.first_round_only and not first) or (each.changes_meaning and not wrong_whoever_asks):
                continue
            for parts in each.propose(lambda: self._best):
                attempt = self._attempting(each.name, parts)
                if first or each.in_bulk:
                    remove_most(parts.count, parts.needs, attempt, jobs)
                else:
                    remove_each(parts.count, attempt, jobs)
        return self._parent != before

    def _attempting(self, pass_name: str, parts: Parts) -> Callable[[Sequence[Removal]], int | None]:
        already: set[str] = set()

        def attempt(removals: Sequence[Removal]) -> int | None:
            cuts = {index: cut for index, each in enumerate(removals) if (cut := parts.without(each))}
            unchanged = next((index for index, cut in cuts.items() if cut.recipe == self._best), None)
            untried = [(index, cut) for index, cut in cuts.items() if self._is_worth_running(cut.recipe)]
            answers = self._runs.side_by_side(self._try, [cut for _, cut in untried])
            parent, accepted = self._parent, None
            for recipe, answer in answers:
                index, cut = next(each for each in untried if each[1].recipe is recipe)
                verdict = "superseded" if answer.verdict == "accepted" and accepted is not None else answer.verdict
                removed = [label for label in cut.removed if label not in already]
                accepted = index if verdict == "accepted" else accepted
                self._record(recipe, answer, verdict, parent, pass_name, removed)
            if accepted is not None:
                already.update(cuts[accepted].removed)
            return unchanged if accepted is None else accepted

        return attempt

    def _is_worth_running(self, candidate: Recipe) -> bool:
        keeps_all = self._rules.keep <= {step.id for step in all_steps(candidate)}
        return keeps_all and candidate != self._best and version_of(candidate) not in self._rejected

    def _try(self, cut: Cut) -> tuple[Recipe, Answer]:
        candidate = cut.recipe
        for number in range(1, self._repeats + 1):
            run = self._runs.make(self._oracle, candidate, "search")
            difference = self._failure.difference(run)
            if difference is None and cut.also:
                also = self._runs.make(self._oracle, cut.also, "search")
                if difference := self._failure.difference(also):
                    run = also
            if difference is None and (other := self._not_passing(candidate)):
                reason = f"{other.result.outcome} on {other.result.build}: {other.result.reason}"
                return candidate, Answer("spoiled", reason, other, number)
            if difference is None:
                return candidate, Answer("accepted", run.result.reason, run, number)
        return candidate, Answer(rejection(run), difference or "", run, self._repeats)

    def _not_passing(self, recipe: Recipe) -> Run | None:
        """A run that did not pass where the recipe must."""
        if self._passes_on is None:
            return None
        runs = (self._runs.make(self._passes_on, recipe, "passes_on") for _ in range(self._repeats))
        return next((run for run in runs if run.result.outcome != "passed"), None)

    def _record(
        self, recipe: Recipe, answer: Answer, verdict: AttemptVerdict, parent: int, pass_name: str, removed: list[str]
    ) -> None:
        attempt = Reduction(
            number=len(self._attempts) + 1,
            parent=parent,
            pass_name=pass_name,
            removed=removed[:KEPT_REMOVALS],
            removed_count=len(removed),
            verdict=verdict,
            outcome=answer.run.result.outcome,
            reason=answer.reason,
            size=self._rules.size_of(recipe),
            runs=answer.runs,
            runs_so_far=answer.runs + (self._attempts[-1].runs_so_far if self._attempts else 0),
        )
        self._attempts.append(attempt)
        if verdict == "accepted":
            self._best, self._parent = answer.run.first_in(recipe), attempt.number
        elif verdict != "superseded":
            self._rejected.add(version_of(recipe))
        if self._on_attempt:
            self._on_attempt(attempt, answer.run)

    def _rate(self, runs: Sequence[Run]) -> Rate:
        return Rate(failed=sum(self._failure.difference(run) is None for run in runs), runs=len(runs))

    def _report(self, ending: Ending) -> Minimization:
        unneeded = [placement(fault) for fault in self._original.faults if fault not in self._best.faults]
        return Minimization(
            recipe=self._best,
            assertion=self._failure.assertion,
            ending=ending,
            before=self._rules.size_of(self._original),
            after=self._rules.size_of(self._best),
            runs=self._runs.made["search"],
            confirmation_runs=self._runs.made["confirmation"],
            passes_on_runs=self._runs.made["passes_on"],
            seconds=round(self._runs.seconds, 1),
            original_rate=self._original_rate,
            final_rate=self._final_rate,
            repeats=self._repeats,
            unneeded_faults=unneeded,
            notes=[f"The fault {fault} was not needed: it fails without it." for fault in unneeded] + self._warnings(),
            attempts=self._attempts,
        )

    def _warnings(self) -> list[str]:
        warnings = []
        if self._repeats > 1:
            warnings.append(f"The failure is flaky, so each candidate was given up to {self._repeats} runs to show it.")
        if self._final_rate and not self._final_rate.failed:
            warnings.append(f"The result failed once, and then in {self._final_rate}. Keep the original as well.")
        if self._passes_on and not self._rules.passes_on:
            warnings.append("Like the original, the result passes with no fault and one request at a time.")
        if self._passes_on is None and self._failure.symptom.is_absence and self._parent != ORIGINAL:
            warnings.append(
                "The assertion fails because something is missing, which a recipe that does too little shows on any "
                "build. Check the result on a build that has the fix, or minimize with one that it must pass on."
            )
        return warnings


def stopped_too_soon(stop: Stopped) -> Refusal:
    return Refusal(
        "The search stopped before the recipe was seen to fail, so there is no result. Give it more time.",
        code=stop.ending,
    )


def does_not_pass(run: Run) -> Refusal:
    advice = "Name a build that has the fix." if run.result.outcome == "assertion_failed" else remedy(run.result)
    return Refusal(
        f"The recipe does not pass on the build {run.result.build}: its outcome there is "
        f"{run.result.outcome} ({run.result.reason}). {advice}",
        code="does_not_pass",
    )


def rejection(run: Run) -> AttemptVerdict:
    if run.result.outcome == "passed":
        return "passed"
    return "failed_differently" if run.result.outcome == "assertion_failed" else "indeterminate"
