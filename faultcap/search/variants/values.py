"""Variants that put other allowed values in the fields whose domains the recipe declares."""

import copy
import itertools
import math
from collections.abc import Iterator
from functools import partial
from random import Random
from typing import Any

from msgspec.structs import replace

from faultcap.errors import Refusal
from faultcap.judge.assertions import shown
from faultcap.search.editing import fields_key, map_steps, values_at
from faultcap.search.variants.variant import Baseline, Variant
from faultcap.spec.cel import paths
from faultcap.spec.recipe import Recipe, Step, flatten

MOST_COMBINATIONS = 1000
SHOWN_CHARACTERS = 40


def field_values(baseline: Baseline) -> Iterator[Variant]:
    for step in flatten(baseline.recipe.steps):
        for path, values in _other_values(step).items():
            yield from (_variant(step, {path: value}) for value in values)


def field_combinations(baseline: Baseline) -> Iterator[Variant]:
    for step in flatten(baseline.recipe.steps):
        domains = {path: values for path, values in _other_values(step).items() if values}
        for values in _combinations(list(domains.values()), baseline.random) if len(domains) > 1 else ():
            yield _variant(step, dict(zip(domains, values, strict=True)))


def _combinations(domains: list[list[Any]], random: Random) -> Iterator[tuple[Any, ...]]:
    if math.prod(map(len, domains)) <= MOST_COMBINATIONS:
        return itertools.product(*domains)
    return (tuple(map(random.choice, domains)) for _ in range(MOST_COMBINATIONS))


def _other_values(step: Step) -> dict[str, list[Any]]:
    others = {}
    for path, domain in step.domains.items():
        present = values_at(step, path)
        if not present or path == "$":
            raise Refusal(
                f"The domain {path} of step {step.id} names no field of its request. A domain's path starts at the "
                "request's json, else its form, else its query.",
                code="unknown_field",
            )
        others[path] = [value for value in domain if repr(value) != repr(present[0])]
    return others


def _variant(step: Step, values: dict[str, Any]) -> Variant:
    changes = " and ".join(f"{path} = {shown(value, SHOWN_CHARACTERS)}" for path, value in values.items())
    apply = partial(_with_values, step_id=step.id, values=values)
    return Variant(f"{step.id} is sent with {changes}", step.id, frozenset({step.id}), apply)


def _with_values(recipe: Recipe, step_id: str, values: dict[str, Any]) -> Recipe:
    def change(step: Step) -> Step:
        if step.id != step_id or step.request is None:
            return step
        key = fields_key(step.request)
        fields = copy.deepcopy(getattr(step.request, key))
        for path, value in values.items():
            for node in paths.compiled(path).find(fields):
                node.value = value
        return replace(step, request=replace(step.request, **{key: fields}))

    return map_steps(recipe, change)
