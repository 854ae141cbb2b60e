"""Passes that remove whole steps, faults, the clock, principals and captures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from datetime import timedelta

from msgspec.structs import replace

from faultcap import seam
from faultcap.judge.gaps import placement
from faultcap.search.editing import keep_steps, map_steps
from faultcap.search.flow import Flow, all_steps, checks_of
from faultcap.search.passes.parts import Best, Cut, Parts
from faultcap.search.writes import is_write
from faultcap.spec.cel.expressions import read_places
from faultcap.spec.recipe import AtStep, Fault, Recipe, Step, flatten

ANOTHER_TIME = timedelta(days=137, hours=7, minutes=23)
"""From any moment to another hour, weekday, day of the month and season."""


def trailing_steps(best: Best) -> Iterator[Parts]:
    flow = Flow(best())
    steps, essential = [step.id for step in flatten(flow.recipe.steps)], flow.essential()
    last = max((index for index, step in enumerate(steps) if step in essential), default=len(steps))
    yield _groups_of_steps(flow, [steps[last + 1 :]])


def reading_steps(best: Best) -> Iterator[Parts]:
    flow = Flow(best())
    reading = {step.id for step in flatten(flow.recipe.steps) if step.request and not is_write(step.request)}
    wanted = flow.essential() | flow.feeders(flow.steps.keys() - reading)
    yield _groups_of_steps(flow, [sorted(reading - wanted)])


def steps(best: Best) -> Iterator[Parts]:
    yield _single_steps(best(), best().steps)


def setup_steps(best: Best) -> Iterator[Parts]:
    yield _single_steps(best(), best().setup)


def steps_on_one_path(best: Best) -> Iterator[Parts]:
    """Making a thing and deleting it again: neither step can go alone, but both can."""
    flow = Flow(best())
    by_path, essential = defaultdict(list), flow.essential()
    for step in flow.steps.values():
        if step.request and step.id not in essential:
            by_path[step.request.path].append(step)
    undone = [group for group in by_path.values() if len({step.request and step.request.method for step in group}) > 1]
    yield _groups_of_steps(flow, [[step.id for step in group] for group in undone])


def faults(best: Best) -> Iterator[Parts]:
    recipe = best()
    optional = [fault for fault in recipe.faults if not _lost_answer_is_read(recipe, fault)]

    def without(parts: Set[int]) -> Cut:
        gone = [optional[part] for part in sorted(parts)]
        kept = [fault for fault in recipe.faults if not any(fault is each for each in gone)]
        return Cut(replace(recipe, faults=kept), [f"fault {placement(fault)}" for fault in gone])

    yield Parts(len(optional), without)


def clock(best: Best) -> Iterator[Parts]:
    """Today may happen to be as bad a day as the recipe's, so it must also fail on a different one."""
    recipe = best()
    later = replace(recipe, clock=f"{seam.now() + ANOTHER_TIME:%Y-%m-%dT%H:%M:%SZ}")
    yield Parts(1 if recipe.clock else 0, lambda _: Cut(replace(recipe, clock=None), ["the clock"], also=later))


def principals(best: Best) -> Iterator[Parts]:
    """Those that no step acts as. One that a probe of the target reads as will turn out to be needed."""
    recipe = best()
    acting = {step.principal for step in [*recipe.setup, *recipe.steps, *all_steps(recipe)]}
    idle = [name for name in recipe.principals if name not in acting]

    def without(parts: Set[int]) -> Cut:
        gone = [idle[part] for part in sorted(parts)]
        kept = {name: principal for name, principal in recipe.principals.items() if name not in gone}
        return Cut(replace(recipe, principals=kept), [f"principal {name}" for name in gone])

    yield Parts(len(idle), without)


def merged_principals(best: Best) -> Iterator[Parts]:
    """The principal who acts first takes over another's steps, so that the steps which made the other can go."""
    recipe = best()
    acting = [step.principal for step in flatten([*recipe.setup, *recipe.steps]) if step.principal in recipe.principals]
    others = [name for name in dict.fromkeys(acting) if name != acting[0]]

    def without(parts: Set[int]) -> Cut:
        gone = [others[part] for part in sorted(parts)]
        merged = map_steps(recipe, lambda step: replace(step, principal=acting[0]) if step.principal in gone else step)
        return Cut(merged, [f"principal {name}, by acting as {acting[0]}" for name in gone])

    yield Parts(len(others), without)


def captures(best: Best) -> Iterator[Parts]:
    flow = Flow(best())
    used = flow.names_used()
    unused = [(step.id, name) for step in flow.steps.values() for name in step.capture if name not in used]

    def without(parts: Set[int]) -> Cut:
        gone = [unused[part] for part in sorted(parts)]

        def change(step: Step) -> Step:
            return replace(step, capture={key: how for key, how in step.capture.items() if (step.id, key) not in gone})

        return Cut(map_steps(flow.recipe, change), [f"{step}: capture {name}" for step, name in gone])

    yield Parts(len(unused), without)


def _single_steps(recipe: Recipe, among: list[Step]) -> Parts:
    flow = Flow(recipe)
    essential = flow.essential()
    optional = [step.id for step in flatten(among) if step.id not in essential]
    numbers = {step: number for number, step in enumerate(optional)}
    return Parts(
        len(optional),
        lambda parts: _without_steps(flow, {optional[part] for part in parts}),
        lambda part: [numbers[step] for step in flow.feeders([optional[part]]) if step in numbers],
    )


def _groups_of_steps(flow: Flow, groups: Sequence[Sequence[str]]) -> Parts:
    return Parts(len(groups), lambda parts: _without_steps(flow, {step for part in parts for step in groups[part]}))


def _without_steps(flow: Flow, removed: Set[str]) -> Cut | None:
    kept = flow.survivors(removed)
    if kept is None or not (smaller := keep_steps(flow.recipe, kept)).steps:
        return None
    return Cut(smaller, [f"step {step}" for step in flow.steps if step not in kept])


def _lost_answer_is_read(recipe: Recipe, fault: Fault) -> bool:
    checks = [assertion.observe for assertion in recipe.assertions]
    checks += [check for step in all_steps(recipe) for check in checks_of(step)]
    read = (place[:3] for check in checks for place in read_places(check))
    return fault.kind == "lose_ack" and isinstance(fault.place, AtStep) and ("steps", fault.step, "lost") in read
