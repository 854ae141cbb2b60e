"""Writes `filter`, `map` and `sortBy` as an `all` that hands each item to the matcher.

The library copies its result for every item that it adds, which is quadratic, and it has no `sortBy`.
"""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(r"\.\s*(?P<macro>filter|map|sortBy)\s*\(\s*(?P<variable>\w+)\s*,|\.\s*\??\s*\w+|'_*'|\w+|\S")
_BODIES = {
    ("filter", 1): "({0}) ? _keep({site}, {variable}) : true",
    ("map", 1): "_keep({site}, {0})",
    ("map", 2): "({0}) ? _keep({site}, {1}) : true",
    ("sortBy", 1): "_keep({site}, [{0}, {variable}])",
}


@dataclass
class _Brackets:
    opening: re.Match[str] | None = None
    arguments: list[str] = field(default_factory=list)
    before: str = ""
    """Of the current argument, all that precedes its last operand."""
    operand: str = ""
    filtered: str | None = None
    """Its latest operand that ends in `filter`."""


def linear(expression: str, code: str) -> str:
    """`code` is the expression masked."""
    stack, position = [_Brackets()], 0
    for token in _TOKEN.finditer(code):
        here, text = stack[-1], expression[token.start() : token.end()]
        here.operand += expression[position : token.start()]
        position = token.end()
        if token["macro"] or token[0] in "([{":
            stack.append(_Brackets(token))
        elif token[0] in ")]}" and here.opening:
            stack.pop()
            arguments = [*here.arguments, here.before + here.operand]
            outer = stack[-1]
            if outer.operand.strip() == "size" and [each.strip() for each in arguments] == [here.filtered]:
                # Handing the rows back only to count them would double the time.
                outer.operand = arguments[0].replace("_kept", "_count", 1)
            else:
                outer.operand = _closed(outer.operand, here.opening, arguments, text)
            outer.filtered = outer.operand if here.opening["macro"] == "filter" else None
        elif token[0] == "," and here.opening:
            here.arguments.append(here.before + here.operand)
            here.before = here.operand = ""
        elif token[0] == "in" or not re.match(r"[\w.']", token[0]):
            here.before, here.operand = f"{here.before}{here.operand}{text}" + " " * (token[0] == "in"), ""
        else:
            here.operand += text
    return stack[0].before + stack[0].operand if len(stack) == 1 else expression


def _closed(operand: str, opening: re.Match[str], arguments: list[str], closing: str) -> str:
    macro, variable, site = opening["macro"], opening["variable"], opening.start()
    if (body := _BODIES.get((macro, len(arguments)))) is None:
        return f"{operand}{opening[0]}{','.join(arguments)}{closing}"
    each = body.format(*arguments, site=site, variable=variable)
    return f"{'_sorted' if macro == 'sortBy' else '_kept'}(_begin({site}), {operand}.all({variable}, {each}))"
