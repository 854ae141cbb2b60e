"""The kinds of variant. When several show one failure, it is reported with the earliest."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from faultcap.search.report import KindCoverage
from faultcap.search.variants import commits, order, outages, races, repeats, values
from faultcap.search.variants.variant import Baseline, Variant


class Kind(NamedTuple):
    derive: Callable[[Baseline], Iterator[Variant]]
    label: str
    needs: str
    """What a recipe must have for there to be any."""


REPEATABLE = "a PUT, a DELETE or a write with an idempotency key"
ON_A_DATABASE = "a write to a postgres or mysql database under `databases`"
KINDS = {
    "lost_acknowledgement": Kind(repeats.lost_acknowledgements, "Lost acknowledgement and retry", REPEATABLE),
    "duplicate_delivery": Kind(repeats.duplicate_deliveries, "Duplicate delivery", REPEATABLE),
    "simultaneous_sends": Kind(repeats.simultaneous_sends, "Simultaneous sends", REPEATABLE),
    "disconnect": Kind(repeats.disconnects, "Disconnect and retry", "a write with a body"),
    "reordering": Kind(order.reorderings, "Reordering", "two neighbouring steps that are independent"),
    "crash": Kind(outages.crashes, "Crash after a write", "a write, and a target that keeps its state on disk"),
    "dependency_failure": Kind(outages.failing_dependencies, "Dependency failure", "a call to a dependency"),
    "commit_fault": Kind(commits.commit_faults, "Fault at a commit", ON_A_DATABASE),
    "race": Kind(races.races, "Orders of two requests", ON_A_DATABASE),
    "field_value": Kind(values.field_values, "Field values", "a step with domains"),
    "field_combination": Kind(values.field_combinations, "Field combinations", "a step with two domains"),
}


def is_taken(kind: Kind, baseline: Baseline) -> bool:
    """Whether the recipe would have variants of this kind without its own faults."""
    calm = copy(baseline)
    calm.recipe = replace(baseline.recipe, faults=[])
    return bool(baseline.recipe.faults and any(kind.derive(calm)) and not any(kind.derive(baseline)))


def why_none(coverage: KindCoverage) -> str:
    if coverage.is_taken:
        return "each step that it would vary has a fault already. Explore the recipe without its faults"
    return f"it needs {KINDS[coverage.kind].needs}"
