"""Variants in which two requests are interleaved, in every order that can matter."""

import copy
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from faultcap.judge.compare.marks import Location, leaves
from faultcap.judge.orders import Footprints
from faultcap.search.editing import keep_steps
from faultcap.search.flow import all_steps, captures_in
from faultcap.search.runs import Run
from faultcap.search.variants.variant import Baseline, Variant, first_statuses, is_single, spliced, unused_name
from faultcap.spec.journal import StatementRan
from faultcap.spec.observations import UNLIKE_SERIAL, Observations
from faultcap.spec.placeholders import Unbound, as_text, expand
from faultcap.spec.recipe import Assertion, Recipe, Request, Step, interleaved

FIELDS_TRIED = 4
FRESH_NAME = re.compile(r"(?<=\$\{fresh\.)[\w-]+")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def races(baseline: Baseline) -> Iterator[Variant]:
    yield from _written_pairs(baseline)
    if interleaved(baseline.recipe) is None:
        yield from _twins(baseline)
        yield from _neighbours(baseline)


def _written_pairs(baseline: Baseline) -> Iterator[Variant]:
    already = interleaved(baseline.recipe)
    for group in baseline.recipe.steps if any(baseline.statements.values()) else ():
        if len(group.together) == 2 and already in (None, group):
            one, other = (member.id for member in group.together)
            apply = partial(_interleave, group_id=group.id)
            yield Variant(f"{one} and {other} are interleaved", group.id, frozenset({one, other}), apply)


def _twins(baseline: Baseline) -> Iterator[Variant]:
    for _, step, request in baseline.writes():
        if _tables_written(baseline.statements[step.id]):
            yield _twin(baseline, step.id, ())
            if choices := _choices(baseline, step.id, request):
                variant = _twin(baseline, step.id, choices[0])
                yield variant._replace(settle=partial(_accepted_twin, baseline, step.id, choices))


def _twin(baseline: Baseline, step_id: str, changed: Sequence[Location]) -> Variant:
    twin_id, group_id = baseline.new_id(f"{step_id}_twin"), baseline.new_id(f"{step_id}_together")

    def apply(recipe: Recipe) -> Recipe:
        step = next(each for each in recipe.steps if each.id == step_id)
        assert step.request
        twin = replace(step, id=twin_id, request=_with_others(step.request, changed))
        return _ending_in(recipe, step_id, group_id, [step, twin])

    names = " and ".join(str(location[-1]) for location in changed)
    description = f"{step_id} is sent twice at once" + (f", with another {names}" if changed else "")
    return Variant(description, step_id, frozenset({step_id}), apply)


def _neighbours(baseline: Baseline) -> Iterator[Variant]:
    footprints, faulted = Footprints([baseline.journal]), {fault.step for fault in baseline.recipe.faults}
    for one, other in itertools.pairwise(baseline.recipe.steps):
        ids = frozenset({one.id, other.id})
        free = is_single(one) and is_single(other) and not baseline.flow.feeds(one, other) and ids.isdisjoint(faulted)
        if free and any(footprints.collides(each, other.id) for each in baseline.statements[one.id]):
            apply = partial(_at_once, ids=ids, group_id=baseline.new_id(f"{one.id}_together"))
            yield Variant(f"{one.id} and {other.id} are sent at once", other.id, ids, apply)


def _interleave(recipe: Recipe, group_id: str) -> Recipe:
    return _as_if_serial(spliced(recipe, group_id, lambda group: [replace(group, interleave=True)]))


def _at_once(recipe: Recipe, ids: frozenset[str], group_id: str) -> Recipe:
    members = [step for step in recipe.steps if step.id in ids]
    return _ending_in(recipe, members[0].id, group_id, members)


def _ending_in(recipe: Recipe, step_id: str, group_id: str, members: list[Step]) -> Recipe:
    """The recipe's later steps and its assertions were written for another course of events, so they go."""
    earlier = replace(recipe, steps=list(itertools.takewhile(lambda step: step.id != step_id, recipe.steps)))
    faults = keep_steps(recipe, {step.id for step in all_steps(earlier)}).faults
    bare = [replace(each, expect=None, unlike=None, capture={}, domains={}) for each in members]
    steps = [*earlier.steps, Step(id=group_id, together=bare, interleave=True)]
    return _as_if_serial(
        replace(
            keep_steps(recipe, {each.id for each in (*all_steps(earlier), *members)}),
            steps=steps,
            faults=[fault for fault in faults if fault.step],
            assertions=[],
        )
    )


def _as_if_serial(recipe: Recipe) -> Recipe:
    name = unused_name("as_if_serial", {each.id for each in recipe.assertions})
    return replace(recipe, assertions=[*recipe.assertions, Assertion(id=name, observe=UNLIKE_SERIAL, equals=[])])


def _accepted_twin(
    baseline: Baseline, step_id: str, choices: list[list[Location]], run: Callable[[Recipe], Run]
) -> Variant | None:
    """The twin that gets as far as the first request does. None if an exact copy does, or if no choice helps."""
    for changed in ([], *choices):
        variant = _twin(baseline, step_id, changed)
        recipe = variant.apply(baseline.recipe)
        *earlier, group = recipe.steps
        answered = run(replace(recipe, steps=[*earlier, *group.together]))
        statuses, statements = first_statuses(answered), answered.journal.of(StatementRan)
        first, second = (_tables_written([s for s in statements if s.step == each.id]) for each in group.together)
        # A refusal can have the status of a success, and still write to a session or a log.
        if statuses.get(group.together[1].id) == baseline.statuses[step_id] and 2 * len(first & second) > len(first):
            return variant if changed else None
    return None


def _tables_written(statements: Sequence[StatementRan]) -> set[str]:
    return {
        table
        for each in statements
        if each.rows != 0 and not each.error
        for table in each.written or ["*"] * each.indirect
    }


def _choices(baseline: Baseline, step_id: str, request: Request) -> list[list[Location]]:
    """Fields whose values the request stored. One that it looked up first is the likeliest to be unique."""
    used: dict[str, set[str]] = {"read": set(), "write": set()}
    for statement in baseline.statements[step_id]:
        used.get(statement.kind, set()).update(as_text(value) for _, value in leaves(statement.values))
    values = Observations.of(baseline.journal).values
    texts: list[tuple[bool, Location]] = []
    numbers: list[tuple[bool, Location]] = []
    for location, written in leaves(_fields(request)):
        try:
            sent = expand(written, values) if isinstance(written, str) else as_text(written)
        except Unbound:
            continue
        if sent and sent in used["write"] and type(written) in (str, int) and not captures_in(written):
            (numbers if sent.isdecimal() else texts).append((sent not in used["read"], location))
    alone = [[[location] for _, location in sorted(each, key=lambda entry: entry[0])] for each in (texts, numbers)]
    together = [[location for _, location in texts]] if len(texts) > 1 else []
    return [*alone[0][:FIELDS_TRIED], *together, *alone[1][:FIELDS_TRIED]]


def _fields(request: Request) -> dict[str, Any]:
    parts = {name: getattr(request, name) for name in ("json", "form", "multipart", "query", "headers")}
    return {name: part for name, part in parts.items() if part is not UNSET and part}


def _with_others(request: Request, changed: Sequence[Location]) -> Request:
    fields = copy.deepcopy(_fields(request))
    for location, value in list(leaves(fields)):
        if location in changed:
            parent: Any = fields
            for key in location[:-1]:
                parent = parent[key]
            parent[location[-1]] = _another(value)
    return replace(request, **fields)


def _another(value: str | int) -> str | int:
    """A different value of the same form."""
    if isinstance(value, int):
        return value + 1
    if FRESH_NAME.search(value):
        return FRESH_NAME.sub(r"\g<0>_twin", value)
    if UUID.fullmatch(value) or value[-1:].isdecimal():
        return value[:-1] + ("2" if value.endswith("1") else "1")
    name, at, domain = value.partition("@")
    return f"{name}2{at}{domain}"
