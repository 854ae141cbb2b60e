"""What a branch changes: making the change, and reading it back from two runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from capsules import runs
from capsules.runs.models import Run
from faultcap.errors import Refusal
from faultcap.judge.orders import in_order_of
from faultcap.spec.common import Scalar
from faultcap.spec.files.documents import suggest
from faultcap.spec.loading import recipe_from
from faultcap.spec.placeholders import as_text
from faultcap.spec.recipe import BODY_KEYS, Recipe, flatten, interleaved
from faultcap.spec.target import Target


@dataclass(frozen=True)
class Change:
    build: str | None = None
    variables: Mapping[str, Scalar] = field(default_factory=dict)
    recipe: Any = None
    """A whole recipe, as plain data, in place of the earlier run's."""
    requests: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By step id, the keys of its `request` to replace."""
    keeps_variables: bool = True
    """Whether the earlier run's still apply, if the build is the same."""


def changed(earlier: Run, change: Change, repeat: int) -> runs.Plan:
    target, given = earlier.target.spec, earlier.given
    build = change.build or earlier.build
    plain = msgspec.to_builtins(given.recipe) if change.recipe is None else change.recipe
    recipe = _with_requests(recipe_from(plain, "recipe", target), change.requests, target)
    if earlier.result and earlier.result.coverage.orders and not earlier.withheld:
        # Two runs can be compared only in one order. One that the change itself names stays.
        named = {group.order for group in map(interleaved, (recipe, given.recipe)) if group}
        recipe = in_order_of(earlier.journal(), recipe) if len(named) == 1 else recipe
    variables = {name: _allowed(target, build, name, value) for name, value in change.variables.items()}
    own = target.build(build).vars
    plan = runs.Plan(earlier.target, build, recipe, repeat, seals_capsule=False).following(earlier)
    variables = (plan.variables if change.keeps_variables else {}) | variables
    return replace(plan, variables={name: value for name, value in variables.items() if value != own.get(name)})


def _with_requests(recipe: Recipe, requests: Mapping[str, Mapping[str, Any]], target: Target) -> Recipe:
    if not requests:
        return recipe
    plain = msgspec.to_builtins(recipe)
    steps = (one for step in (*plain.get("setup", ()), *plain["steps"]) for one in step.get("together") or [step])
    sent = {step["id"]: step["request"] for step in steps if "request" in step}
    for step, keys in requests.items():
        if step not in sent:
            raise Refusal(f"No step {step[:60]!r} has a request. {suggest(step, sent)}", code="unknown_step")
        for body in BODY_KEYS if keys.keys() & set(BODY_KEYS) else ():
            sent[step].pop(body, None)
        sent[step].update(keys)
    return recipe_from(plain, "recipe", target)


def _allowed(target: Target, build: str, name: str, value: Scalar) -> Scalar:
    """A variable reaches the target's commands, so free text in one takes the operator's word."""
    known = target.build(build).vars
    if name not in known:
        raise Refusal(f"The build has no variable {name[:60]!r}. {suggest(name, known)}", code="unknown_variable")
    declared = {as_text(one.vars[name]): one.vars[name] for one in target.builds.values() if name in one.vars}
    if as_text(value) in declared:
        return declared[as_text(value)]
    if isinstance(value, str) and (name not in target.open_vars or "\0" in value):
        raise Refusal(
            f"The variable {name} takes a number, true, false, or a value that one of the builds gives it. "
            "For other text, an operator lists it under the target's `open_vars`.",
            code="variable_not_open",
        )
    return value


def variables_of(run: Run) -> dict[str, Scalar]:
    return run.target.spec.build(run.build).vars | run.given.variables


def differences(earlier: Run, run: Run) -> Iterator[str]:
    """Each names what changed, and quotes no value."""
    if earlier.target_id != run.target_id:
        yield "the target"
    if earlier.build != run.build:
        yield f"the build from {earlier.build} to {run.build}"
    before, after = variables_of(earlier), variables_of(run)
    for name in earlier.given.variables | run.given.variables:
        if before.get(name) != after.get(name):
            yield f"the variable {name}"
    old, new = ({step.id: step for step in flatten([*one.recipe.setup, *one.recipe.steps])} for one in (earlier, run))
    edited = [name for name in old | new if old.get(name) != new.get(name)]
    yield from (f"the step {name}" for name in edited[:5])
    if edited[5:]:
        yield f"{len(edited) - 5} more steps"
    if not edited and list(old) != list(new):
        yield "the order of the steps"
    if bool(interleaved(earlier.recipe)) != bool(interleaved(run.recipe)):
        yield "whether two requests are interleaved"
    for part in ("faults", "principals", "assertions", "settle", "imported_base", "clock", "data"):
        if getattr(earlier.recipe, part) != getattr(run.recipe, part):
            yield f"the recipe's {part}"
