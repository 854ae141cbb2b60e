"""What every kind of variant is made from."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from faultcap.judge.progress import after_setup
from faultcap.search.flow import Flow
from faultcap.search.runs import Run
from faultcap.search.writes import is_write
from faultcap.spec.cel.expressions import reads
from faultcap.spec.journal import RequestSent, ResponseReceived, StatementRan
from faultcap.spec.recipe import Fault, Recipe, Request, Step

PAST = ("before", "fresh")
"""What CEL sees that no step can change."""


class Variant(NamedTuple):
    """One change to a passing recipe. It names steps by id, so it also applies to a smaller copy of that recipe."""

    description: str
    subject: str
    """The step, or the dependency, that is put to the test."""
    steps: frozenset[str]
    """The steps that `apply` must find."""
    apply: Callable[[Recipe], Recipe]
    doubt: Callable[[Run], str | None] = lambda run: None
    """Why a run of it, with no 5xx, shows nothing either way."""
    may_fail: frozenset[str] = frozenset()
    """The steps that may rightly answer it with a 5xx."""
    settle: "Callable[[Callable[[Recipe], Run]], Variant | None] | None" = None
    """Given a way to run recipes, gives the variant to try in its place, or None if there turns out to be none."""


class Baseline:
    """A passing run, which shows what there is to vary."""

    def __init__(self, run: Run, *, seed: int, state_on_disk: bool) -> None:
        self.recipe, self.flow = run.recipe, Flow(run.recipe)
        self.journal, self.events = run.journal, after_setup(run.journal)
        self.statements: dict[str | None, list[StatementRan]] = defaultdict(list)
        for statement in run.journal.of(StatementRan):
            self.statements[statement.step].append(statement)
        self.random = Random(seed)
        self.state_on_disk = state_on_disk
        self.statuses = first_statuses(run)
        self.body_sizes = {event.step: len(event.body.data) for event in self.events if isinstance(event, RequestSent)}
        self._ids = {*self.flow.steps, *(step.id for step in [*self.recipe.setup, *self.recipe.steps])}
        self._places = {each.id: at for at, step in enumerate(self.recipe.steps) for each in (step, *step.together)}
        read = [each for assertion in self.recipe.assertions for each in reads(assertion.observe)]
        end = len(self.recipe.steps)
        watched = [
            self._places.get(name or "", end) if root == "steps" else end for root, name in read if root not in PAST
        ]
        self._last_watched = max(watched + [at for at, step in enumerate(self.recipe.steps) if step.tool], default=0)

    def writes(self) -> Iterator[tuple[int, Step, Request]]:
        """The single writes that succeeded and have no fault at them yet, each with its place among the steps."""
        faulted = {fault.step for fault in self.recipe.faults}
        for index, step in enumerate(self.recipe.steps):
            succeeded = step.id not in faulted and self.statuses.get(step.id, 400) < 400
            if step.request and is_single(step) and is_write(step.request) and succeeded:
                yield index, step, step.request

    def is_watched_after(self, step: Step) -> bool:
        """Whether an assertion could see what happens just after this step."""
        return self._places[step.id] < self._last_watched

    def new_id(self, stem: str) -> str:
        return unused_name(stem, self._ids)


def unused_name(stem: str, taken: set[str]) -> str:
    numbered = (f"{stem}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([stem], numbered) if name not in taken)


def is_single(step: Step) -> bool:
    return step.request is not None and not step.until and not step.while_captured


def answers(run: Run) -> list[ResponseReceived]:
    return [event for event in after_setup(run.journal) if isinstance(event, ResponseReceived)]


def first_statuses(run: Run) -> dict[str, int]:
    return {answer.step: answer.status for answer in reversed(answers(run))}


def spliced(recipe: Recipe, step_id: str, steps_for: Callable[[Step], Iterable[Step]]) -> Recipe:
    """With other steps in the place of one."""
    return replace(
        recipe, steps=[new for old in recipe.steps for new in (steps_for(old) if old.id == step_id else [old])]
    )


def with_fault(recipe: Recipe, fault: Fault) -> Recipe:
    return replace(recipe, faults=[*recipe.faults, fault])
