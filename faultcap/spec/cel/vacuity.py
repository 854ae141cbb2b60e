"""CEL's `all` is true of an empty list. This finds each `all` that an empty observation could leave with nothing."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_TOKEN = re.compile(r"\.\s*(?P<macro>\w+)\s*\(\s*(?P<variable>\w+)\s*,|\.\s*\w+|'_*'|\w+|\S")
_FIELD = re.compile(r"\s*\.\s*\w+\b(?!\s*\()")


@dataclass
class _Brackets:
    variable: str | None = None
    stands_for: str | None = None
    """For a macro, the empty observation that its variable draws on."""
    start: int | None = None
    """Of the operand so far, such as `state.rows.filter(…)`."""
    draws_on: str | None = None
    """The first empty observation in that operand."""
    holds: str | None = None
    """The first in any of its operands."""


def guarded(expression: str, code: str, empty: Mapping[int, str]) -> str:
    """The expression, changed to fail when such an `all` does get nothing.

    `code` is the expression masked, and `empty` names the empty observations by where it reads them.
    """
    insertions = []
    for start, end, name in _at_risk(code, empty):
        label = re.sub(r"[^\w.-]", "", name)
        insertions += [(start, "filled("), (end, f", '{label}')")]
    for position, text in sorted(insertions, reverse=True):
        expression = expression[:position] + text + expression[position:]
    return expression


def _at_risk(code: str, empty: Mapping[int, str]) -> Iterator[tuple[int, int, str]]:
    """Where each such `all` has its operand, and the observation's name."""
    stack = [_Brackets()]
    for token in _TOKEN.finditer(code):
        text, here = token[0], stack[-1]
        name = empty.get(token.start())
        if text in ")]}" and len(stack) > 1:
            name, here = stack.pop().holds, stack[-1]
        elif text == "in" or not re.match(r"[\w.'(\[{]", text):
            here.start = here.draws_on = None
            continue
        elif not _FIELD.match(code, token.end()):
            name = name or next((outer.stands_for for outer in reversed(stack) if outer.variable == text), None)
        if here.start is None:
            here.start = token.start()
        here.draws_on, here.holds = here.draws_on or name, here.holds or name
        if token["macro"] == "all" and here.draws_on:
            yield here.start, token.start(), here.draws_on
        if token["macro"] or text in "([{":
            stack.append(_Brackets(token["variable"], here.draws_on))
