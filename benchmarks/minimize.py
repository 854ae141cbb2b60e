"""How many runs it takes to find 4 needed steps among 50, 200 and 1,000: Faultcap, tuned picire, and the floor.

The target is simulated, so the figures are counts and the same on any machine. Each problem is a seeded choice of
needed steps; a run fails if all of them are sent. In a chained problem half the steps use an id that one of the ten
before them captured, and a run that lacks such an id breaks. Faultcap gets the recipe and works out the rest. picire
21.8 gets the list of steps, in its best configuration for this: complements only, backward, with its cache. As
shipped it runs what it has kept again at the start of every round, so its figure is given with and without those runs.

A figure is the median over the problems. Faultcap's search runs include the last round, which shows that no single
step can go. The runs that measure flakiness first and confirm the result are counted apart. The floor is
log2 C(n, 4): the fewest yes-or-no answers that can tell the choices apart.

The last row disguises a request with 200 values, of which the failure needs 2. There every run counts, and the figure
is the most that any problem took.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import msgspec

from benchmarks.support import reference_venv, report
from faultcap.runner.recorder import RUN, Recorder
from faultcap.search.disguise.cases import Subject, disguise
from faultcap.search.minimize import minimize
from faultcap.search.provenance import Minimization
from faultcap.search.runs import judged
from faultcap.spec import journal as events
from faultcap.spec.recipe import Assertion, Recipe, Request, Step
from faultcap.spec.result import Versions

NEEDED = 4
VALUES, NEEDED_VALUES = 200, 2
SOUND = Assertion(id="sound", observe="size(state.bad)", equals=0)
PICIRE = """
import json, sys
from picire import DD, Outcome, config_iterators

for problem in json.load(sys.stdin):
    runs = []

    def test(steps, config_id):
        runs.append("assert" in config_id)
        sent = set(steps)
        fed = all(problem["sources"][step] in sent for step in steps if problem["sources"][step] is not None)
        return Outcome.FAIL if fed and sent >= set(problem["needed"]) else Outcome.PASS

    reducer = DD(test, subset_iterator=config_iterators.skip, complement_iterator=config_iterators.backward)
    reducer(list(range(len(problem["sources"]))))
    print(len(runs), runs.count(False))
"""


@dataclass(frozen=True)
class Problem:
    needed: list[int]
    sources: list[int | None]
    """For each step, the step whose id it uses."""

    @classmethod
    def seeded(cls, size: int, seed: int, *, chained: bool) -> "Problem":
        chance = random.Random(f"{size}/{seed}")
        sources = [
            chance.randrange(max(0, step - 10), step) if chained and step and chance.random() < 0.5 else None
            for step in range(size)
        ]
        return cls(chance.sample(range(size), NEEDED), sources)

    def recipe(self) -> Recipe:
        steps = [
            Step(
                id=f"s{step}",
                request=Request(method="POST", path=f"/{step}" + ("" if source is None else f"/${{id{source}}}")),
                capture={f"id{step}": "$.id"} if step in self.sources else {},
            )
            for step, source in enumerate(self.sources)
        ]
        return Recipe(format=1, steps=steps, assertions=[SOUND])

    def answer(self) -> set[str]:
        found = set()
        for start in self.needed:
            step: int | None = start
            while step is not None:
                found.add(f"s{step}")
                step = self.sources[step]
        return found

    def run(self, recipe: Recipe) -> events.Journal:
        sent = {int(step.id[1:]) for step in recipe.steps}
        if not {self.sources[step] for step in sent} <= {None, *sent}:
            raise AssertionError("a candidate that lacks a capture was run")
        return journal_of(recipe, fails=sent >= set(self.needed))


def journal_of(recipe: Recipe, *, fails: bool) -> events.Journal:
    recorder = Recorder()
    recorder.add(events.PhaseStarted(phase="steps"), RUN)
    for step in recipe.steps:
        recorder.add(events.StepFinished(step=step.id), RUN)
    recorder.add(events.PhaseStarted(phase="settle"), RUN)
    recorder.add(events.ProbeRead(probe="bad", moment="after", rows=[{}] if fails else []), RUN)
    recorder.add(events.RunFinished(), RUN)
    return events.Journal(
        started_at=datetime.now(UTC),
        manifest=events.Manifest(target="simulated", build="one"),
        versions=Versions(runner="simulated", assertions=""),
        events=recorder.events,
    )


def runs_to_disguise(seed: int) -> int:
    chance, ran = random.Random(seed), []
    shapes = ("{}", "order-{}", "{}.25", "INV{}")
    numbers = chance.sample(range(10_000, 100_000), VALUES)
    values = {f"field{index}": chance.choice(shapes).format(number) for index, number in enumerate(numbers)}
    needed = {name: values[name] for name in chance.sample(sorted(values), NEEDED_VALUES)}

    def run(recipe: Recipe) -> events.Journal:
        ran.append(recipe)
        sent = msgspec.to_builtins(recipe.steps[0].request)["json"]
        return journal_of(recipe, fails=needed.items() <= sent.items())

    send = Step(id="send", request=Request(method="POST", path="/", json=values))
    subject = Subject([Recipe(format=1, steps=[send], assertions=[SOUND])])
    result = disguise(subject, lambda fixtures, recipe: judged(run)(recipe))
    if {each.value for each in result.report.kept} != set(needed.values()):
        raise AssertionError(f"what remains is not the needed values: {needed}")
    return len(ran)


def solve(problem: Problem) -> Minimization:
    result = minimize(problem.recipe(), judged(problem.run))
    if {step.id for step in result.recipe.steps} != problem.answer():
        raise AssertionError(f"the result is not the needed steps and their sources: {problem.needed}")
    return result


def picire_runs(problems: list[Problem]) -> tuple[float, float]:
    """Its median runs, with and without those in which it checks again what it has already kept."""
    python = reference_venv("picire", "picire==21.8", "setuptools<80") / "python"
    given = json.dumps([asdict(problem) for problem in problems])
    printed = subprocess.run(
        [python, "-W", "ignore", "-c", PICIRE], input=given, text=True, stdout=subprocess.PIPE, check=True
    )
    counts = [int(word) for word in printed.stdout.split()]
    return statistics.median(counts[0::2]), statistics.median(counts[1::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="5 problems of each kind, not 31")
    seeds = range(5 if parser.parse_args().quick else 31)
    for chained in (False, True):
        for size in (50, 200, 1000):
            problems = [Problem.seeded(size, seed, chained=chained) for seed in seeds]
            results = [solve(problem) for problem in problems]
            ours = statistics.median(each.runs for each in results)
            theirs, their_new = picire_runs(problems)
            floor = math.log2(math.comb(size, NEEDED))
            confirming = statistics.median(each.confirmation_runs for each in results)
            print(
                f"\n{size:,} {'chained' if chained else 'independent'} steps: {ours:g} search runs and {confirming:g} "
                f"to confirm; picire {theirs:g}, {their_new:g} of them new; floor {floor:.1f}"
            )
            report("  search runs / picire's", ours / theirs, at_most=0.5)
            report("  search runs / picire's new runs", ours / their_new)
            report("  search runs / floor", ours / floor, at_most=1.8)
    print(f"\nDisguising {VALUES} values, of which {NEEDED_VALUES} are needed")
    report("  runs in all", max(map(runs_to_disguise, seeds)), at_most=20)


if __name__ == "__main__":
    main()
