"""Which step feeds which: the data flow of a recipe, through captures, retries and checks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import Literal

from msgspec.structs import replace

from faultcap.spec.cel.expressions import reads
from faultcap.spec.placeholders import names_in
from faultcap.spec.recipe import Recipe, Step, flatten

Input = tuple[Literal["capture", "step"], str]


def all_steps(recipe: Recipe) -> list[Step]:
    return list(one_by_one([*recipe.setup, *recipe.steps]))


def one_by_one(steps: Iterable[Step]) -> Iterator[Step]:
    """With each `together` replaced by its members, which keep its principal."""
    for step in steps:
        for member in flatten([step]):
            yield replace(member, principal=step.principal) if step.principal and not member.principal else member


def checks_of(step: Step) -> list[str]:
    return [check for check in (step.expected_check, step.until and step.until.check) if check]


def captures_in(value: object) -> set[str]:
    """The placeholders in a value that only a step can supply."""
    return {name for name in names_in(value) if "." not in name and name != "url"}


def inputs_of_check(expression: str) -> Iterator[Input]:
    for root, name in reads(expression):
        if name is not None and root in ("steps", "streams"):
            yield "step", name
        elif name is not None and root == "captured":
            yield "capture", name


class Flow:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.steps = {step.id: step for step in all_steps(recipe)}
        self.inputs: dict[str, set[Input]] = {}
        """What each step needs from those before it."""
        self._only_source: dict[str, set[str]] = {}
        self._sources: dict[Input, list[str]] = defaultdict(list)
        self._seeds: list[Step] = []
        for step in self.steps.values():
            self.inputs[step.id] = self._supplied(self._wanted_by(step), step.principal)
            self._only_source[step.id] = self._only_sources(self.inputs[step.id])
            for output in _outputs(step):
                self._sources[output].append(step.id)
            if step.seed:
                self._seeds.append(step)
        self.asserted = self._supplied(self._wanted_by_assertions(), None)
        """What the assertions read."""

    def principal_of(self, step: Step) -> str | None:
        while step.principal is None and step.retry_of in self.steps:
            step = self.steps[step.retry_of]
        return step.principal

    def feeders(self, step_ids: Iterable[str]) -> set[str]:
        """These steps, and every step that they cannot be sent without.

        A name that several steps capture, such as a refreshed token, ties its reader to none of them in particular.
        """
        found, waiting = set(), list(step_ids)
        while waiting:
            step_id = waiting.pop()
            if step_id not in found:
                found.add(step_id)
                waiting.extend(self._only_source[step_id])
        return found

    def essential(self) -> set[str]:
        """The steps that the assertions read, with their feeders."""
        return self.feeders(self._only_sources(self.asserted))

    def survivors(self, removed: Set[str]) -> set[str] | None:
        """The steps that can still be sent once these are gone. None if an assertion would lose what it reads."""
        available: set[Input] = set()
        kept = set()
        for step in self.steps.values():
            if step.id not in removed and self.inputs[step.id] <= available:
                kept.add(step.id)
                available.update(_outputs(step))
        return kept if self.asserted <= available else None

    def names_used(self) -> set[str]:
        """The captured names that something reads."""
        inputs = self.asserted.union(*map(self._wanted_by, self.steps.values()))
        cursors = {step.while_captured for step in self.steps.values() if step.while_captured}
        return {name for kind, name in inputs if kind == "capture"} | cursors | captures_in(self.recipe.principals)

    def feeds(self, earlier: Step, later: Step) -> bool:
        return not self.inputs[later.id].isdisjoint(_outputs(earlier))

    def _wanted_by(self, step: Step) -> set[Input]:
        principal = self.recipe.principals.get(self.principal_of(step) or "")
        names = captures_in([step.request, step.listen, step.arguments, principal]) - {step.while_captured}
        wanted: set[Input] = {("capture", name) for name in names}
        wanted.update(each for check in checks_of(step) for each in inputs_of_check(check))
        if step.retry_of:
            wanted.add(("step", step.retry_of))
        if principal is None and step.principal and not step.seed:
            # A principal that the recipe does not declare is one that a seed signs in.
            wanted.update(("step", seed.id) for seed in self._seeds if seed.principal == step.principal)
        return wanted

    def _wanted_by_assertions(self) -> set[Input]:
        wanted: set[Input] = set()
        for assertion in self.recipe.assertions:
            wanted.update(inputs_of_check(assertion.observe))
            wanted.update(("capture", name) for name in captures_in(assertion.expected))
        return wanted

    def _supplied(self, wanted: set[Input], principal: str | None) -> set[Input]:
        supplied = {each for each in wanted if each in self._sources}
        if any(kind == "capture" for kind, _ in wanted - supplied):
            # A seed does not declare what it captures, so a name with no other source is taken to be a seed's.
            own = [seed for seed in self._seeds if seed.principal == principal]
            supplied.update(("step", seed.id) for seed in own or self._seeds)
        return supplied

    def _only_sources(self, inputs: set[Input]) -> set[str]:
        return {self._sources[each][0] for each in inputs if len(self._sources[each]) == 1}


def _outputs(step: Step) -> Iterator[Input]:
    yield "step", step.id
    for name in step.capture:
        yield "capture", name
