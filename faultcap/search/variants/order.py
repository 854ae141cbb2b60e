"""Variants in which two neighbouring steps that seem independent change places."""

import itertools
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from faultcap.search.failure import failed_assertions
from faultcap.search.flow import checks_of
from faultcap.search.runs import Run
from faultcap.search.variants.variant import Baseline, Variant, first_statuses, is_single
from faultcap.search.writes import is_write, same_resource
from faultcap.spec.recipe import Recipe, Step


def reorderings(baseline: Baseline) -> Iterator[Variant]:
    for first, second in itertools.pairwise(baseline.recipe.steps):
        if _seem_independent(baseline, first, second):
            one_writer = first.principal == second.principal and _writes(first) and _writes(second)
            yield Variant(
                f"{second.id} is sent before {first.id}",
                second.id,
                frozenset({first.id, second.id}),
                partial(_swap, first_id=first.id, second_id=second.id),
                partial(_not_independent, statuses=baseline.statuses, one_writer=one_writer),
            )


def _seem_independent(baseline: Baseline, first: Step, second: Step) -> bool:
    flow, pair = baseline.flow, (first, second)
    if not (first.request and second.request and is_single(first) and is_single(second)):
        return False
    if flow.feeds(first, second) or flow.feeds(second, first) or first.capture.keys() & second.capture.keys():
        return False
    if any({fault.after, fault.step} & {first.id, second.id} for fault in baseline.recipe.faults):
        return False
    if not any(map(_writes, pair)):
        return True
    # What a read shows depends on the writes before it, whatever their paths.
    read_is_used = any(
        ("step", step.id) in flow.asserted or checks_of(step) or step.capture for step in pair if not _writes(step)
    )
    return not read_is_used and not same_resource(first.request, second.request)


def _swap(recipe: Recipe, first_id: str, second_id: str) -> Recipe:
    by_id = {step.id: step for step in recipe.steps}
    other = {first_id: by_id[second_id], second_id: by_id[first_id]}
    return replace(recipe, steps=[other.get(step.id, step) for step in recipe.steps])


def _not_independent(run: Run, statuses: dict[str, int], one_writer: bool) -> str | None:
    for step, status in first_statuses(run).items():
        if (status >= 400) != (statuses.get(step, status) >= 400):
            return f"the steps are not independent: {step} answered {status}, not {statuses[step]}"
    failed = failed_assertions(run)
    if one_writer and failed and all(result.kind == "product" for result in failed):
        return f"the order of one principal's writes matters to {failed[0].id}, as it may rightly do"
    return None


def _writes(step: Step) -> bool:
    return step.request is not None and is_write(step.request)
