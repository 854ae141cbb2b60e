"""JSON numbers that a float would round, so that two different ones would seem equal."""

from decimal import Decimal, InvalidOperation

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
    """As a call's `args` hold it, which must be plain JSON to be stored and hashed."""
    number = exact(literal)
    return number if isinstance(number, float) else {"$decimal": str(number)}
