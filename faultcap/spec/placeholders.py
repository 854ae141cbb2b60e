"""`${name}` in targets and recipes. What a placeholder is replaced with is never expanded again."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from faultcap.spec.escapes import WAYS
from faultcap.spec.problem import Location

PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^{}]*)\}")


class Unbound(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(f"${{{name}}} has no value")
        self.name = name


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def escape(text: str) -> str:
    """Text that expands to exactly `text`."""
    return text.replace("${", "$${")


def before_placeholder(text: str) -> str:
    """As `escape`, where a placeholder follows: a last `$` would turn that into a literal."""
    kept = text.rstrip("$")
    return escape(kept) + "${$}" * (len(text) - len(kept))


def _parts(inside: str) -> tuple[str, list[str]]:
    """`${name|url}` is the value, percent-encoded."""
    name, *encodings = inside.split("|")
    return (name, encodings) if all(encoding in WAYS for encoding in encodings) else (inside, [])


def whole_name(text: str) -> str | None:
    """The name, if `text` is one placeholder and nothing else."""
    match = PLACEHOLDER.fullmatch(text)
    return match[1] if match and match[1] not in (None, "$") and not _parts(match[1])[1] else None


def _value(name: str, values: Mapping[str, Any]) -> Any:
    value = values.get(name)
    if value is None:
        raise Unbound(name)
    return value


def expand(text: Any, values: Mapping[str, Any], quote: Callable[[str], str] = str) -> str:
    """A scalar as text, with each placeholder replaced by its value: quoted, unless it names its encodings."""

    def filled(match: re.Match[str]) -> str:
        if match[1] in (None, "$"):
            return match[1] or "${"
        name, encodings = _parts(match[1])
        value = as_text(_value(name, values))
        for encoding in encodings:
            value = WAYS[encoding].encode(value)
        return value if encodings else quote(value)

    return PLACEHOLDER.sub(filled, as_text(text))


def expand_json(value: Any, values: Mapping[str, Any]) -> Any:
    """A placeholder that is a whole value keeps its JSON type."""
    if isinstance(value, str):
        name = whole_name(value)
        return expand(value, values) if name is None else _value(name, values)
    if isinstance(value, dict):
        return {expand(key, values): expand_json(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [expand_json(item, values) for item in value]
    return value


def located(value: Any, at: Location = ()) -> Iterator[tuple[Location, str]]:
    """Each placeholder's name in a struct or in plain data, with where it stands."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.to_builtins(value)
    if isinstance(value, str):
        if "${" in value:
            yield from ((at, _parts(each[1])[0]) for each in PLACEHOLDER.finditer(value) if each[1] not in (None, "$"))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from located(key, (*at, key))
            yield from located(item, (*at, key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from located(item, (*at, index))


def names_in(value: Any) -> set[str]:
    return {name for _, name in located(value)}


def fresh_names(*specs: Any) -> set[str]:
    """The NAME of every `${fresh.NAME}`. One search of the JSON is far quicker than a walk of a long recipe."""
    inside = {each for each in PLACEHOLDER.findall(as_text(specs)) if each.startswith("fresh.") and '"' not in each}
    return {_parts(each)[0].removeprefix("fresh.") for each in inside}
