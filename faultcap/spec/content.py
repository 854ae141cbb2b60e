"""What each field of a recipe, a fixture or an event holds, so that nothing recorded leaves the store unseen.

A field says so in its annotation, such as `Prose[str]`. A flag, a choice of fixed words and a struct need not.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from faultcap.errors import Refusal


class Holds(Enum):
    NOTHING = auto()
    """Names, counts and settings that tie a file together. A struct inside speaks for itself."""
    PROSE = auto()
    EXPRESSION = auto()
    """CEL, JSONPath or CSS, of which only the literals are recorded."""
    PATTERN = auto()
    ADDRESS = auto()
    DATA = auto()
    """JSON, or values by name."""
    VALUE = auto()
    """One value, which its field or its struct's `name` names."""
    HEADERS = auto()
    BODY = auto()
    """Text or a `Body`, of the type that its struct's headers give."""
    BASE64 = auto()
    PARTS = auto()
    CALL = auto()
    """A call's `args`."""
    CALL_BODY = auto()
    ROWS = auto()
    """A database's rows, by table. Those that a cut has disguised are left as they are."""


T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)

Plain = Annotated[T, Holds.NOTHING]
Prose = Annotated[T, Holds.PROSE]
Expression = Annotated[T, Holds.EXPRESSION]
Address = Annotated[T, Holds.ADDRESS]
Data = Annotated[T, Holds.DATA]
Value = Annotated[T, Holds.VALUE]
HeaderFields = Annotated[T, Holds.HEADERS]
Content = Annotated[T, Holds.BODY]
Base64 = Annotated[T, Holds.BASE64]

Change = Callable[[Holds, Any, Any, str], Any]
"""Gives a new value, from what a field holds, its value, its struct and its name."""
_TEXT_BY_TEXT = (Holds.NOTHING, Holds.PROSE, Holds.EXPRESSION, Holds.PATTERN, Holds.ADDRESS)


def rewritten(struct: S, change: Change) -> S:
    """The struct with its recorded content put through `change`. Refuses a field that does not say what it holds."""

    def visit(holds: Holds, value: Any, field: str) -> Any:
        if value is None or value is msgspec.UNSET:
            return value
        if holds in _TEXT_BY_TEXT:
            if isinstance(value, msgspec.Struct):
                return rewritten(value, change)
            if isinstance(value, list):
                return [visit(holds, item, field) for item in value]
            if isinstance(value, dict):
                return {key: visit(holds, item, field) for key, item in value.items()}
        if holds is Holds.ROWS and getattr(struct, "is_disguised", False):
            return value
        return value if holds is Holds.NOTHING else change(holds, value, struct, field)

    new = {field: visit(holds, getattr(struct, field), field) for field, holds in declared(type(struct)).items()}
    return msgspec.structs.replace(struct, **new)


@cache
def declared(kind: type[msgspec.Struct]) -> dict[str, Holds]:
    hints, fields = get_type_hints(kind, include_extras=True), {}
    for field in kind.__struct_fields__:
        if (holds := _stated(hints[field])) is None:
            raise Refusal(
                f"Nothing was exported: {kind.__name__}.{field} does not say whether it holds recorded content. "
                "This is a bug in Faultcap.",
                code="undeclared_field",
            )
        fields[field] = holds
    return fields


def _stated(hint: Any) -> Holds | None:
    if get_origin(hint) is Annotated:
        return next((mark for mark in hint.__metadata__ if isinstance(mark, Holds)), None)
    if get_origin(hint) is Literal or hint in (bool, NoneType):
        return Holds.NOTHING
    if members := get_args(hint):
        return Holds.NOTHING if all(_stated(member) is Holds.NOTHING for member in members) else None
    return Holds.NOTHING if isinstance(hint, type) and issubclass(hint, msgspec.Struct) else None
