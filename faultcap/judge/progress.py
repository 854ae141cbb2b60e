"""How far a journal got through its recipe."""

from collections import Counter
from collections.abc import Sequence

from faultcap.spec.journal import AnyEvent, FaultFired, FaultMissed, Journal, PhaseStarted, StepFinished
from faultcap.spec.recipe import Recipe, flatten


def after_setup(journal: Journal) -> Sequence[AnyEvent]:
    """The events from the first step on; none if the run never got that far."""
    for index, event in enumerate(journal.events):
        if isinstance(event, PhaseStarted) and event.phase == "steps":
            return journal.events[index:]
    return ()


def unfinished_steps(recipe: Recipe, journal: Journal) -> list[str]:
    finished = {event.step for event in after_setup(journal) if isinstance(event, StepFinished)}
    return [step.id for step in flatten(recipe.steps) if step.id not in finished]


def unfired_faults(recipe: Recipe, journal: Journal) -> list[int]:
    """The index of each fault that did not fire as often as the recipe placed it."""
    fired = Counter(event.fault for event in after_setup(journal) if isinstance(event, FaultFired))
    missed = {event.fault for event in journal.of(FaultMissed)}
    return [index for index, fault in enumerate(recipe.faults) if index in missed or fired[index] < fault.firings]
