"""A result with no recorded text in it, for a reader that such text could mislead, such as a coding agent."""

import re

from msgspec.structs import replace

from faultcap.judge.timeline import label
from faultcap.spec.recipe import Order, Recipe, flatten
from faultcap.spec.result import AssertionResult, FixtureUse, Gap, Requirement, Result


def opaque(result: Result, recipe: Recipe) -> Result:
    """Built from what may be shown, so that a field added to results later stays out until it is named here."""
    own = {assertion.id for assertion in recipe.assertions}
    assertions = [
        # A tool's case names come from its report, and may quote what the target answered.
        AssertionResult(id=each.id if each.id in own else f"case {number}", kind=each.kind, verdict=each.verdict)
        for number, each in enumerate(result.assertions, 1)
    ]
    reason = label(result.outcome)
    if result.outcome == "assertion_failed":
        reason += ": " + ", ".join(each.id for each in assertions if each.verdict == "failed")
    return Result(
        outcome=result.outcome,
        reason=reason,
        build=result.build,
        assertions=assertions,
        coverage=result.coverage,
        repeats=result.repeats,
        isolation=result.isolation,
        not_measured=result.not_measured,
        versions=result.versions,
        order=result.order and numbered(result.order, recipe),
        gaps=list(dict.fromkeys(Gap(outcome=gap.outcome, reason=label(gap.outcome)) for gap in result.gaps)),
        requirements=[
            Requirement(tool=each.tool, args={}, args_hash=each.args_hash, occurrence=each.occurrence)
            for each in result.requirements
        ],
        fixtures_used=[
            FixtureUse(tool=each.tool, args_hash=each.args_hash, provenance=each.provenance)
            for each in result.fixtures_used
        ],
    )


def numbered(order: Order, recipe: Recipe) -> Order:
    """A drafted step is named after its recorded path, and a recipe may give any text as a table."""
    steps = [step.id for step in flatten([*recipe.setup, *recipe.steps])]
    before = order.before
    if before and before.table and not re.fullmatch(r"[\w.]{1,64}", before.table):
        before = replace(before, table="…")
    return Order(first=f"step {steps.index(order.first) + 1 if order.first in steps else '?'}", before=before)
