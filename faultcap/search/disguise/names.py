"""A draft names steps, principals and fresh values after what it recorded, so those names are disguised too."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from faultcap.privacy.made_up import translated
from faultcap.spec.content import Holds, rewritten
from faultcap.spec.recipe import At, Fault, Recipe, Step

STEP_READ = re.compile(r"""(\b(?:steps|streams)\.|['"](?=\w+['"]))(\w+)""")
FRESH = re.compile(r"(?<!\$)(\$\{fresh\.)([\w-]+)")


def every_step(recipe: Recipe) -> list[Step]:
    return [each for step in [*recipe.setup, *recipe.steps] for each in (step, *step.together)]


def renamed(recipe: Recipe, words: Mapping[str, str]) -> Recipe:
    """With these words replaced in its names."""
    ids = {step.id: _name(step.id, words) for step in every_step(recipe)}

    def step_named(name: Any) -> Any:
        return ids.get(name, name)

    def step(old: Step) -> Step:
        return replace(
            old,
            id=ids[old.id],
            principal=old.principal and _name(old.principal, words),
            retry_of=step_named(old.retry_of),
            together=[*map(step, old.together)],
            order=old.order and replace(old.order, first=step_named(old.order.first)),
        )

    def fault(old: Fault) -> Fault:
        at = replace(old.at, step=step_named(old.at.step)) if isinstance(old.at, At) else step_named(old.at)
        return replace(old, at=at, after=step_named(old.after))

    def reading(holds: Holds, value: Any, owner: Any, field: str) -> Any:
        return STEP_READ.sub(lambda read: read[1] + step_named(read[2]), value) if holds is Holds.EXPRESSION else value

    new = replace(
        rewritten(recipe, reading),
        principals={_name(name, words): principal for name, principal in recipe.principals.items()},
    )
    new = replace(new, setup=[*map(step, new.setup)], steps=[*map(step, new.steps)], faults=[*map(fault, new.faults)])
    text = msgspec.json.encode(new).decode()
    fresh = FRESH.sub(lambda found: found[1] + _name(found[2], words), text)
    return new if fresh == text else msgspec.json.decode(fresh, type=Recipe)


def _name(old: str, words: Mapping[str, str]) -> str:
    new = translated(old, words)
    # A name starts with a letter, which a made-up id may not.
    return f"n{new}" if new[0].isdigit() else new
