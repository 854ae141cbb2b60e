"""Changes to a recipe that leave it a valid one."""

from collections.abc import Callable, Iterator, Set
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from faultcap.search.flow import all_steps, captures_in, one_by_one
from faultcap.spec.cel import paths
from faultcap.spec.cel.expressions import read_places
from faultcap.spec.recipe import Expect, Fault, Recipe, Request, Step


def map_steps(recipe: Recipe, change: Callable[[Step], Step]) -> Recipe:
    """Change every step of the set-up and the steps, the members of a `together` included."""

    def changed(steps: list[Step]) -> list[Step]:
        return [replace(step, together=changed(step.together)) if step.together else change(step) for step in steps]

    return replace(recipe, setup=changed(recipe.setup), steps=changed(recipe.steps))


def read_instead(recipe: Recipe, step_id: str, stand_in: str) -> Recipe:
    """Every check and assertion reads the expression `stand_in` where it read this step."""

    def rewritten(expression: str) -> str:
        for place in reversed(read_places(expression)):
            if (place.root, place.name) == ("steps", step_id):
                expression = expression[: place.start] + stand_in + expression[place.end :]
        return expression

    def change(step: Step) -> Step:
        if isinstance(step.expect, Expect) and step.expect.check and step.id != step_id:
            step = replace(step, expect=replace(step.expect, check=rewritten(step.expect.check)))
        return replace(step, until=step.until and replace(step.until, check=rewritten(step.until.check)))

    assertions = [replace(each, observe=rewritten(each.observe)) for each in recipe.assertions]
    return replace(map_steps(recipe, change), assertions=assertions)


def fields_key(request: Request) -> str:
    """The part of a request that the paths in `domains` start from."""
    if request.json is not UNSET:
        return "json"
    return "query" if request.form is None else "form"


def values_at(step: Step, path: str) -> list[Any]:
    return paths.find(path, getattr(step.request, fields_key(step.request))) if step.request else []


def with_request(step: Step, request: Request) -> Step:
    """A field that is gone takes its domain with it."""
    step = replace(step, request=request)
    return replace(step, domains={path: values for path, values in step.domains.items() if values_at(step, path)})


def calmed(recipe: Recipe) -> Recipe:
    """With no fault, and one request at a time."""
    return replace(recipe, faults=[], steps=list(one_by_one(recipe.steps)))


def keep_steps(recipe: Recipe, kept: Set[str]) -> Recipe:
    """Only these steps. The faults at the others go with them, as do the principals whose credentials they captured."""
    setup, steps = list(_kept(recipe.setup, kept)), list(_kept(recipe.steps, kept))
    present = {*kept, *(step.id for step in steps)}
    faults = [fault for fault in recipe.faults if _steps_of(fault) <= present]
    smaller = replace(recipe, setup=setup, steps=steps, faults=faults)
    lost = _captured(recipe) - _captured(smaller)
    acting = {step.principal for step in all_steps(smaller)}
    principals = {
        name: principal
        for name, principal in recipe.principals.items()
        if name in acting or lost.isdisjoint(captures_in(principal))
    }
    return replace(smaller, principals=principals)


def _kept(steps: list[Step], kept: Set[str]) -> Iterator[Step]:
    for step in steps:
        members = [member for member in step.together or (step,) if member.id in kept]
        if len(members) > 1:
            yield replace(step, together=members)
        elif members:
            yield replace(members[0], principal=members[0].principal or step.principal)


def _steps_of(fault: Fault) -> set[str]:
    return {step for step in (fault.step, fault.after) if step}


def _captured(recipe: Recipe) -> set[str]:
    return {name for step in all_steps(recipe) for name in step.capture}
