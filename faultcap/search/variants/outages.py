"""Variants in which the target, or something that it calls, goes down."""

from collections.abc import Iterator
from functools import partial

from faultcap.search.variants.variant import Baseline, Variant, with_fault
from faultcap.spec.journal import Effect
from faultcap.spec.recipe import At, AtDependency, Fault, placed
from faultcap.spec.target import Target

UNAVAILABLE = 503


def keeps_state_on_disk(target: Target) -> bool:
    """A target that keeps its state in memory loses it in a crash, and that is no finding."""
    return (
        target.base == "copy"
        or bool(target.databases)
        or any(probe.sqlite or probe.postgres for probe in target.probes.values())
    )


def crashes(baseline: Baseline) -> Iterator[Variant]:
    for _, step, _ in baseline.writes() if baseline.state_on_disk else ():
        crash = partial(with_fault, fault=Fault(kind="crash", at=step.id))
        yield Variant(f"the target is killed after {step.id}, and started again", step.id, frozenset({step.id}), crash)


def failing_dependencies(baseline: Baseline) -> Iterator[Variant]:
    faulted = {at.dependency for _, _, at in placed(baseline.recipe.faults, AtDependency)}
    for call in baseline.events:
        if isinstance(call, Effect) and call.dependency not in faulted:
            at = At(dependency=call.dependency, occurrence=call.occurrence)
            yield Variant(
                f"call {call.occurrence} to {call.dependency} answers {UNAVAILABLE}",
                call.dependency,
                frozenset(),
                partial(with_fault, fault=Fault(kind="error", at=at, status=UNAVAILABLE)),
            )
