"""Fits plain data to a type, and says in the writer's terms where it does not fit."""

import difflib
import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec import inspect as types

from faultcap.limits import limit, setting
from faultcap.spec.common import DURATION, INSTANT, LABEL, METHOD, NAME, SQLSTATE, STEP_ID
from faultcap.spec.decimals import in_arguments
from faultcap.spec.files.yaml12 import Bare
from faultcap.spec.problem import Location, Problem

_SURROGATE = re.compile("[\ud800-\udfff]")
_PATTERNS = {
    DURATION: "a duration with its unit, such as 250ms, 30s or 5m",
    NAME: "a name of letters, digits, _ and - that starts with a letter",
    LABEL: "a name of up to 100 ASCII letters, digits, _, . and -",
    STEP_ID: "an id of lower-case letters, digits and _ that starts with a letter",
    SQLSTATE: "the five-character SQLSTATE of an error, such as 40001",
    INSTANT: "a time from 1980 to 2199 with its zone, such as 2027-01-31T12:00:00Z",
    METHOD: "one HTTP method, such as POST",
}
_NOUNS: dict[type, str] = {
    types.StructType: "a mapping",
    types.DictType: "a mapping",
    types.ListType: "a list",
    types.StrType: "text",
    types.IntType: "a whole number",
    types.FloatType: "a number",
    types.BoolType: "true or false",
    types.NoneType: "nothing",
}


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them."""
    names = list(known)
    if close := difflib.get_close_matches(name[:100].lower(), names[:1000], n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none."
    return f"Choose one of: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}."


def fit(data: Any, kind: type) -> Any:
    """`data` with each unquoted scalar read as its place requires. Raises Problem."""
    return _Fitter().fit(data, _info(kind), ())


@cache
def _info(kind: Any) -> types.Type:
    return types.type_info(kind)


def _noun(info: types.Type) -> str:
    if isinstance(info, types.LiteralType):
        return " or ".join(map(str, info.values))
    if isinstance(info, types.StrType) and info.pattern:
        return _PATTERNS.get(info.pattern, f"text that matches {info.pattern}")
    return _NOUNS.get(type(info), "another kind of value")


def _accepts(info: types.Type, value: Any) -> bool:
    match info:
        case types.StructType() | types.DictType():
            return isinstance(value, dict)
        case types.CollectionType() | types.TupleType():
            return isinstance(value, list)
        case types.LiteralType():
            return any(type(value) is type(allowed) and value == allowed for allowed in info.values)
        case types.IntType():
            return type(value) is int
        case types.FloatType():
            return type(value) in (int, float)
        case types.BoolType():
            return type(value) is bool
        case types.NoneType():
            return value is None
    return isinstance(value, str)


def _readings(value: Any, options: tuple[types.Type, ...]) -> list[Any]:
    """What a value may be taken as, best first."""
    if value is None:
        return [None, {}, []]
    if not isinstance(value, Bare):
        return [value]
    text = str(value)
    # Where anything may be written and is then sent as text, 1.10 must not turn into 1.1.
    sent_as_text = any(isinstance(option, types.BoolType) for option in options)
    return [text, value.value] if sent_as_text and text != str(value.value) else [value.value, text]


class _Fitter:
    def __init__(self) -> None:
        self.most_depth = limit("depth")

    def fit(self, value: Any, info: types.Type, at: Location) -> Any:
        if len(at) > self.most_depth:
            raise Problem(at, f"it nests deeper than {self.most_depth} levels ({setting('depth')}).")
        if isinstance(info, types.Metadata):
            info = info.type
        if isinstance(info, types.AnyType):
            return self.anything(value, info, at)
        options = info.types if isinstance(info, types.UnionType) else (info,)
        for reading in _readings(value, options):
            for option in options:
                if _accepts(option, reading):
                    return self.accepted(reading, option, at)
        if isinstance(info, types.LiteralType) and type(value) is str:
            if value in map(str, info.values):
                raise Problem(at, f"write {value} without quotes.")
            raise Problem(at, f"{value[:60]!r} is not allowed here. {suggest(value, map(str, info.values))}")
        wanted = dict.fromkeys(_noun(option) for option in options if not isinstance(option, types.NoneType))
        hint = ", with each argument as an item" if at and at[-1] in ("start", "stop", "command") else ""
        raise Problem(at, f"this must be {' or '.join(wanted)}{hint}.")

    def anything(self, value: Any, info: types.Type, at: Location) -> Any:
        if isinstance(value, dict):
            return {_text(key, at): self.fit(item, info, (*at, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fit(item, info, (*at, index)) for index, item in enumerate(value)]
        is_in_a_call = at[:1] == ("fixtures",) and at[2:4] == ("args", "body")
        if is_in_a_call and isinstance(value, Bare) and isinstance(value.value, float) and math.isfinite(value.value):
            return in_arguments(value)
        return _scalar(value.value if isinstance(value, Bare) else value, at)

    def accepted(self, value: Any, info: types.Type, at: Location) -> Any:
        if isinstance(info, types.StructType):
            return self.struct(value, info, at)
        if isinstance(info, types.DictType | types.CollectionType) and len(value) < (info.min_length or 0):
            raise Problem(at, "this must not be empty.")
        match info:
            case types.DictType():
                return {
                    self.fit(_text(key, at), info.key_type, (*at, key)): self.fit(item, info.value_type, (*at, key))
                    for key, item in value.items()
                }
            case types.CollectionType():
                return [self.fit(item, info.item_type, (*at, index)) for index, item in enumerate(value)]
            case types.TupleType():
                return self.anything(value, types.AnyType(), at)
            case types.StrType() if info.pattern and not re.fullmatch(info.pattern, value):
                raise Problem(at, f"{value[:60]!r} must be {_noun(info)}.")
            case types.StrType() if len(value) < (info.min_length or 0):
                raise Problem(at, "this must not be empty.")
            case types.IntType() if info.ge is not None and value < info.ge:
                raise Problem(at, f"this must be at least {info.ge}.")
            case types.IntType() if info.le is not None and value > info.le:
                raise Problem(at, f"this must be at most {info.le}.")
        return _scalar(value, at)

    def struct(self, value: dict[str, Any], info: types.StructType, at: Location) -> dict[str, Any]:
        fields = {field.encode_name: field for field in info.fields}
        for key in value:
            if key not in fields and info.forbid_unknown_fields:
                raise Problem((*at, _text(key, at)), f"unknown key {key[:60]!r}. {suggest(key, fields)}")
        for key, field in fields.items():
            if field.required and key not in value:
                raise Problem(at, f"the key {key!r} is missing. Add it, with {_noun(field.type)} as its value.")
        return {key: self.fit(item, fields[key].type, (*at, key)) for key, item in value.items() if key in fields}


def _text(value: str, at: Location) -> str:
    if _SURROGATE.search(value):
        raise Problem(at, "this holds half of a surrogate pair, which is not a character. Remove it.")
    return value


def _scalar(value: Any, at: Location) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise Problem(at, "JSON has no infinity or NaN. If it is text, put it in quotes.")
    return _text(value, at) if isinstance(value, str) else value
