"""Disguises a failing recipe, with its fixtures and its minimized form, and records every attempt."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import msgspec

from faultcap.errors import Refusal
from faultcap.privacy.cases import written_in
from faultcap.search import flakiness
from faultcap.search.disguise.names import renamed
from faultcap.search.disguise.needed import Disguise, find_needed
from faultcap.search.disguise.places import Recorded, recorded_values, telling_words, with_values, written_texts
from faultcap.search.disguise.report import Disguising, Remaining
from faultcap.search.disguise.sameness import Statuses, expected_untested, readings
from faultcap.search.editing import calmed
from faultcap.search.failure import Failure
from faultcap.search.minimize import Answer, OnAttempt, does_not_pass, rejection, stopped_too_soon
from faultcap.search.provenance import KEPT_REMOVALS, ORIGINAL, Rate, Reduction, Size
from faultcap.search.runs import Budget, Oracle, Purpose, Run, Runs, Stopped
from faultcap.spec.dataset import Dataset
from faultcap.spec.fixtures import Fixture
from faultcap.spec.journal import EffectAnswered
from faultcap.spec.recipe import Recipe
from faultcap.spec.rules.recipes import check_recipe
from faultcap.spec.target import Target

Player = Callable[[Sequence[Fixture], Recipe], Run]
SHORT_SEARCH = 20
"""Runs. A search for two values among 200 fits, and what is left of them goes to confirming the result."""


class Subject(NamedTuple):
    recipes: Sequence[Recipe]
    """A recipe, and perhaps its minimized form. They share the fixtures, and so the made-up values."""
    fixtures: Sequence[Fixture] = ()

    def with_values(self, mapping: Mapping[str, str]) -> "Subject":
        words = telling_words(mapping)
        return Subject(
            [renamed(with_values(recipe, mapping), words) for recipe in self.recipes],
            [with_values(fixture, mapping) for fixture in self.fixtures],
        )

    def listed(self, list_in: Callable[[msgspec.Struct, str], list[Recorded]]) -> list[Recorded]:
        parts: list[tuple[msgspec.Struct, str]] = [*zip(self.recipes, ("", "minimized"), strict=False)]
        parts += [(fixture, f"fixtures[{index}]") for index, fixture in enumerate(self.fixtures)]
        return [each for part, at in parts for each in list_in(part, at)]

    @property
    def datasets(self) -> list[Dataset]:
        """Those whose rows a cut has disguised already."""
        return [each for recipe in self.recipes for each in recipe.data.values() if each.is_disguised]

    @property
    def kept_in_rows(self) -> list[Remaining]:
        places = {value: where for each in self.datasets for where, values in each.kept.items() for value in values}
        return [Remaining(where=where, value=value) for value, where in places.items()]


@dataclass(frozen=True)
class Rules:
    passes_on: Player | None = None
    target: Target | None = None
    """What is written in it is likely to be needed."""
    is_flaky: bool = False
    """Set it if that is known, and no run is spent on finding out."""
    budget: Budget = field(default_factory=Budget)


class Disguised(NamedTuple):
    subject: Subject
    failing: list[Run]
    """For each of its recipes, a run that shows the failure."""
    report: Disguising


def disguise(
    subject: Subject, play: Player, rules: Rules | None = None, on_attempt: OnAttempt | None = None
) -> Disguised:
    """Raises Refusal if a recipe does not fail. Once it has, a spent budget or Ctrl-C gives the best so far."""
    try:
        return _Disguiser(subject, play, rules or Rules(), on_attempt).search()
    except Stopped as stop:
        raise stopped_too_soon(stop) from None


class _Original:
    """One recipe as it is, and the test that its disguises must pass."""

    def __init__(self, recipe: Recipe, fixtures: Sequence[Fixture], play: Player, rules: Rules, runs: Runs) -> None:
        self.recipe, self._play, self._runs = recipe, play, runs
        self._oracle = partial(play, fixtures)
        self._seen: list[Run] = []
        races = any(step.together and not step.interleave for step in recipe.steps)
        if not (rules.is_flaky or races):
            self._seen = list(runs.repeat(self._oracle, recipe, 1))
        if flakiness.failing(self._seen):
            self._learn()
        else:
            self.measure(is_flaky=rules.is_flaky or bool(self._seen and self._seen[0].result.outcome == "passed"))
        self.passes_on = rules.passes_on
        if self.passes_on is None and self._failure.symptom.is_absence and calmed(recipe) != recipe:
            # As in minimizing: with no fixed build, the recipe without its faults and races stands in for one.
            self.passes_on = lambda fixtures, recipe: play(fixtures, calmed(recipe))
        if self.passes_on:
            passing = self._runs_on(partial(self.passes_on, fixtures), recipe, "passes_on", _has_not_passed)
            self._passing = Statuses(passing)
            if _has_not_passed(passing[-1]):
                if rules.passes_on:
                    raise does_not_pass(passing[-1])
                self.passes_on = None

    def measure(self, *, is_flaky: bool) -> None:
        self._seen = flakiness.measure(self._runs, self._oracle, self.recipe, "disguise", is_flaky=is_flaky)
        self._learn()

    def answer(self, recipe: Recipe, fixtures: Sequence[Fixture], mapping: Mapping[str, str]) -> Answer:
        tried = self._runs_on(partial(self._play, fixtures), recipe, "search", lambda run: self.shows(run, mapping))
        run, difference = tried[-1], self._difference(tried[-1], mapping)
        if difference and self._may_be_noise(run, mapping):
            self._seen += self._runs.repeat(self._oracle, self.recipe, 1)
            self._learn()
            difference = self._difference(run, mapping)
        if difference:
            return Answer(rejection(run), difference, run, len(tried))
        if self.passes_on:
            spoils = partial(self._spoiling, mapping=mapping)
            other = self._runs_on(partial(self.passes_on, fixtures), recipe, "passes_on", spoils)[-1]
            if reason := spoils(other):
                return Answer("spoiled", f"on {other.result.build}: {reason}", other, len(tried))
        return Answer("accepted", run.result.reason, run, len(tried))

    def shows(self, run: Run, mapping: Mapping[str, str]) -> bool:
        return self._difference(run, mapping) is None

    def _learn(self) -> None:
        failing = flakiness.failing(self._seen)
        self._failure = Failure(failing)
        alike = [run for run in failing if self._failure.difference(run) is None] or failing
        self.example, self._statuses = alike[0], Statuses(alike)
        self.rate = Rate(failed=len(alike), runs=len(self._seen))
        self.repeats = flakiness.repeats_for(self.rate)

    def _difference(self, run: Run, mapping: Mapping[str, str]) -> str | None:
        read = readings(run, self.recipe, mapping)
        differences = [self._failure.difference(each) for each in read]
        return self._statuses.difference(read[0]) or (differences[0] if all(differences) else None)

    def _may_be_noise(self, run: Run, mapping: Mapping[str, str]) -> bool:
        """It takes a second run of the original to learn which of its words differ every time."""
        if len(self._seen) > 1 or run.result.outcome != "assertion_failed":
            return False
        return self._statuses.difference(readings(run, self.recipe, mapping)[0]) is None

    def _spoiling(self, run: Run, mapping: Mapping[str, str]) -> str | None:
        if _has_not_passed(run):
            return run.result.reason
        return self._passing.difference(readings(run, self.recipe, mapping)[0])

    def _runs_on(self, oracle: Oracle, recipe: Recipe, purpose: Purpose, decides: Callable[[Run], object]) -> list[Run]:
        made: list[Run] = []
        while len(made) < self.repeats and not (made and decides(made[-1])):
            made += self._runs.side_by_side(lambda each: self._runs.make(oracle, each, purpose), [recipe])
        return made


class _Disguiser:
    def __init__(self, subject: Subject, play: Player, rules: Rules, on_attempt: OnAttempt | None) -> None:
        self._subject, self._play, self._rules, self._on_attempt = subject, play, rules, on_attempt
        self._runs = Runs(rules.budget)
        self._found = subject.listed(recorded_values)
        self._places = {each.value: each.where for each in reversed(self._found)}
        self._originals = [_Original(recipe, subject.fixtures, play, rules, self._runs) for recipe in subject.recipes]
        self._attempts: list[Reduction] = []
        self._start_again()

    def search(self) -> Disguised:
        result = self._find()
        try:
            rate = self._confirmed(result)
            if rate.failed < rate.runs and self._originals[0].repeats == 1:
                # It is flaky after all, so one clean run was too little to keep a value for.
                for original in self._originals:
                    original.measure(is_flaky=True)
                self._start_again()
                result = self._find()
                rate = self._confirmed(result)
        except Stopped:
            rate = self._originals[0].rate
        if not rate.failed:
            raise Refusal(
                f"The disguised recipe failed once, and then in {rate}, so it would not guard against the bug. "
                "Disguise it again, which draws other values.",
                code="failure_lost_in_disguising",
            )
        return Disguised(self._best, self._failing, self._report(result, rate))

    def _start_again(self) -> None:
        self._best, self._failing = self._subject, [original.example for original in self._originals]
        self._replaced: Collection[str] = ()
        self._parent = ORIGINAL

    def _find(self) -> Disguise:
        in_target = written_in(msgspec.to_builtins(self._rules.target))
        unchecked = [original.example for original in self._originals if original.passes_on is None]
        return find_needed(
            (each.value for each in self._found),
            self._holds,
            spared={value for each in self._subject.datasets for value in each.settled_values},
            needed=[value for run in unchecked for value in expected_untested(run, self._subject.fixtures)],
            likely={each.value for each in self._found if each.routes or each.value in in_target},
        )

    def _holds(self, mapping: Mapping[str, str]) -> bool:
        candidate, answers = self._subject.with_values(mapping), []
        if any(any(check_recipe(recipe)) for recipe in candidate.recipes):
            return False
        # The minimized recipe first, since it is the quicker to refuse.
        for original, recipe in reversed([*zip(self._originals, candidate.recipes, strict=True)]):
            answers.append(original.answer(recipe, candidate.fixtures, mapping))
            if answers[-1].verdict != "accepted":
                break
        attempt = self._record(answers, mapping)
        if attempt.verdict == "accepted":
            self._best, self._failing = candidate, [answer.run for answer in reversed(answers)]
            self._replaced, self._parent = mapping, attempt.number
        return attempt.verdict == "accepted"

    def _record(self, answers: list[Answer], mapping: Mapping[str, str]) -> Reduction:
        last = answers[-1]
        places = [self._places[value] for value in mapping if value not in self._replaced]
        attempt = Reduction(
            number=len(self._attempts) + 1,
            parent=self._parent,
            pass_name="values" if places else "parts_of_texts",
            removed=places[:KEPT_REMOVALS],
            removed_count=len(places),
            verdict=last.verdict,
            outcome=last.run.result.outcome,
            reason=last.reason,
            size=Size.of(last.run.recipe),
            runs=sum(answer.runs for answer in answers),
            runs_so_far=self._runs.made["search"],
        )
        self._attempts.append(attempt)
        if self._on_attempt:
            self._on_attempt(attempt, last.run)
        return attempt

    def _confirmed(self, result: Disguise) -> Rate:
        """A flaky result is measured afresh, since made-up values may have changed how often it fails."""
        original, spare = self._originals[0], SHORT_SEARCH - self._runs.made.total()
        if result.ending != "complete" or not self._attempts:
            return original.rate
        if original.repeats > 1:
            times = max(flakiness.FLAKY_RUNS, original.repeats)
        else:
            times = flakiness.STEADY_RUNS if spare < 0 else min(flakiness.STEADY_RUNS, spare)
        runs = list(self._runs.repeat(partial(self._play, self._best.fixtures), self._best.recipes[0], times))
        return (
            Rate(failed=sum(original.shows(run, result.mapping) for run in runs), runs=times) if runs else original.rate
        )

    def _report(self, result: Disguise, rate: Rate) -> Disguising:
        written = {each.value: each.where for each in reversed(self._best.listed(written_texts))}
        kept = [Remaining(where=self._places[value], value=remains) for value, remains in result.kept.items()]
        return Disguising(
            runs=self._runs.made.total(),
            replaced=len(result.mapping),
            kept=[*self._subject.kept_in_rows, *kept],
            written=[Remaining(where=where, value=text) for text, where in reversed(written.items())],
            ending=result.ending,
            seconds=round(self._runs.seconds, 1),
            rate=rate,
            notes=self._notes(result),
            attempts=self._attempts,
        )

    def _notes(self, result: Disguise) -> list[str]:
        notes = []
        if result.ending != "complete":
            notes.append("The search stopped early, so some of the values that remain may not be needed.")
        if (repeats := self._originals[0].repeats) > 1:
            notes.append(f"The failure is flaky, so each candidate was given up to {repeats} runs to show it.")
        if self._rules.passes_on is None:
            notes.append("No build with the fix was named, so nothing shows that the disguised recipe passes on one.")
        if any(answer.source.startswith("live") for answer in self._failing[0].journal.of(EffectAnswered)):
            notes.append("A dependency answered live. What it said is in the journal, and is not disguised.")
        return notes


def _has_not_passed(run: Run) -> bool:
    return run.result.outcome != "passed"
