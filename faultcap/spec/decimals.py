"""JSON numbers that a float would round, so that two different ones would seem equal."""

import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

MARK = "$decimal"
NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(E[-+][0-9]{1,9})?")
LONGEST_FLOAT = 16
"""A literal of at most this many characters, without an exponent, survives a float."""


def exact(literal: str) -> float | Decimal:
    """A float if the literal is one's shortest or 17-digit spelling, or else the number without trailing zeros."""
    rounded = float(literal)
    if len(literal) <= LONGEST_FLOAT and "e" not in literal.lower():
        return rounded
    try:
        number = Decimal(literal)
    except InvalidOperation:
        return rounded
    if number in (Decimal(repr(rounded)), Decimal(f"{rounded:.17g}")):
        return rounded
    sign, digits, exponent = number.as_tuple()
    kept = len("".join(map(str, digits)).rstrip("0"))
    return Decimal((sign, digits[:kept], int(exponent) + len(digits) - kept))


def in_arguments(literal: str) -> float | dict[str, str]:
    """As a call's `args` and a database's rows hold it, which must be plain JSON to be stored and hashed."""
    number = exact(literal)
    return number if isinstance(number, float) else {MARK: str(number)}


decode_marked = msgspec.json.Decoder(float_hook=in_arguments).decode


def unmarked(value: Any, number: Callable[[str], Any]) -> Any:
    """With a `number` in place of each decimal that `in_arguments` marked."""

    def walk(item: Any) -> Any:
        if isinstance(item, list):
            return [walk(each) for each in item]
        if not isinstance(item, dict):
            return item
        if item.keys() == {MARK} and isinstance(item[MARK], str) and NUMBER.fullmatch(item[MARK]):
            return number(item[MARK])
        return {key: walk(each) for key, each in item.items()}

    return walk(value) if MARK.encode() in msgspec.json.encode(value) else value
