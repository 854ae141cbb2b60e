"""Passes that remove parts of requests: headers, query fields, and JSON, form and multipart bodies."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any

from msgspec.structs import replace

from faultcap.search.counts import STRING
from faultcap.search.editing import map_steps, with_request
from faultcap.search.flow import all_steps
from faultcap.search.passes.parts import Best, Cut, Parts
from faultcap.search.writes import field_names, is_key_name, possible_keys
from faultcap.spec.recipe import Recipe, Step

Place = tuple[str | int, ...]
SHORTEST_ASSERTED_TEXT = 2


def headers(best: Best) -> Iterator[Parts]:
    """By name, from every request and principal at once: a recording repeats the same few on each request."""
    recipe = best()
    asserted = Asserted(recipe)
    sent: list[Mapping[str, Any]] = [principal.headers for principal in recipe.principals.values()]
    sent += [step.request.headers for step in all_steps(recipe) if step.request]
    fields = [(name.lower(), value) for each in sent for name, value in each.items()]
    kept = {name for name, value in fields if asserted.protects(name, value)}
    # Credentials and content types are the likeliest to be needed, and the search is quickest with those first.
    names = sorted({name for name, _ in fields} - kept, key=lambda name: (not _likely_needed(name), name))

    def without(parts: Set[int]) -> Cut:
        gone = [names[part] for part in sorted(parts)]

        def stripped(owner: Any) -> Any:
            return replace(owner, headers={k: v for k, v in owner.headers.items() if k.lower() not in gone})

        smaller = map_steps(recipe, lambda step: replace(step, request=step.request and stripped(step.request)))
        principals = {name: stripped(principal) for name, principal in recipe.principals.items()}
        return Cut(replace(smaller, principals=principals), [f"header {name}" for name in gone])

    yield Parts(len(names), without)


def headers_of_one_step(best: Best) -> Iterator[Parts]:
    return _levels(best, ["headers"])


def query_fields(best: Best) -> Iterator[Parts]:
    return _levels(best, ["query"])


def json_fields(best: Best) -> Iterator[Parts]:
    return _levels(best, ["json"])


def form_fields(best: Best) -> Iterator[Parts]:
    return _levels(best, ["form", "multipart"])


class Asserted:
    """What must stay in a request: an idempotency key, and any text that an assertion looks for."""

    def __init__(self, recipe: Recipe) -> None:
        quoted = [text[1:-1] for each in recipe.assertions for text in STRING.findall(each.observe)]
        expected = [text for each in recipe.assertions for text in _texts(each.expected)]
        self._texts = {text for text in quoted + expected if len(text) >= SHORTEST_ASSERTED_TEXT}
        self._possible_keys = possible_keys(recipe)

    def protects(self, name: str | int, value: Any) -> bool:
        is_key = any(is_key_name(each) or each.lower() in self._possible_keys for each in field_names({name: value}))
        return is_key or not self._texts.isdisjoint(_texts(value))


def in_requests(
    recipe: Recipe,
    places: Sequence[tuple[str, Any, str]],
    remove: Callable[[Any, list[Any]], Any],
) -> Parts:
    """Parts from (step id, place, label). `remove` takes a request and places in it, and gives the smaller request."""

    def without(parts: Set[int]) -> Cut:
        gone = [places[part] for part in sorted(parts)]
        by_step: dict[str, list[Any]] = {}
        for step_id, place, _ in gone:
            by_step.setdefault(step_id, []).append(place)

        def change(step: Step) -> Step:
            return with_request(step, remove(step.request, by_step[step.id])) if step.id in by_step else step

        return Cut(map_steps(recipe, change), [f"{step_id}: {label}" for step_id, _, label in gone])

    return Parts(len(places), without)


def _levels(best: Best, keys: list[str]) -> Iterator[Parts]:
    """The outermost fields first, so that what lies inside a field that goes is never tried."""
    for depth in itertools.count(1):
        recipe = best()
        asserted = Asserted(recipe)
        found = [
            (step, place, value)
            for step in all_steps(recipe)
            for key in keys
            if step.request
            for place, value in _at_depth(getattr(step.request, key), depth, (key,))
        ]
        if not found:
            return
        places = [
            (step.id, place, _label(place)) for step, place, value in found if not asserted.protects(place[-1], value)
        ]
        yield in_requests(recipe, places, _without_places)


def _at_depth(value: Any, depth: int, place: Place) -> Iterator[tuple[Place, Any]]:
    if depth == 0:
        yield place, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _at_depth(item, depth - 1, (*place, key))


def _without_places(request: Any, places: list[Place]) -> Any:
    gone = set(places)

    def pruned(value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            return {key: pruned(item, (*place, key)) for key, item in value.items() if (*place, key) not in gone}
        if isinstance(value, list):
            return [pruned(item, (*place, index)) for index, item in enumerate(value) if (*place, index) not in gone]
        return value

    keys = {str(place[0]) for place in places}
    return replace(request, **{key: pruned(getattr(request, key), (key,)) for key in keys})


def _label(place: Place) -> str:
    return str(place[0]) + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place[1:])


def _likely_needed(header: str) -> bool:
    return any(word in header for word in ("auth", "cookie", "token", "key", "content-type"))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
