"""CEL expressions: what one reads, what is wrong with it, and its value."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from faultcap.spec.cel import bounded, macros, vacuity

ROOTS = (
    "steps",
    "responses",
    "response",
    "before",
    "state",
    "streams",
    "effects",
    "captured",
    "fresh",
    "log",
    "logs",
    "statements",
    "changes",
    "unlike_serial",
)
KEYWORDS = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void"
    "|while"
)
MOST_CHARACTERS = 10_000

_LITERAL = re.compile(
    r"""(?<!\w)[bB]?[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")"""
    r"""|'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|//[^\n]*""",
    re.DOTALL,
)
_MEMBER = r"""(?:\s*\.\s*(\w+)\b(?!\s*\()|\s*\[\s*'(_*)'\s*\])"""
_READ = re.compile(rf"(?<![\w.])({'|'.join(ROOTS)})\b{_MEMBER}?{_MEMBER}?")
# Only the headers that Faultcap gives: a field of that name inside a body or a row may well be text.
_HEADER = r"""(?<![\w.\]])(?:steps\.\w+(?:\.lost)?|effects\.\w+\[\d+\]|\w+)\.headers(?:\.\w+\b|\['_*'\])"""
_MISTAKES = (
    (r"\bheaders\.\w+-[A-Za-z]", "a dash subtracts. Write headers['content-type'][0]."),
    (
        rf"""{_HEADER}\s*[!=]=\s*'|'\s*[!=]=\s*{_HEADER}(?!\s*[\[.])""",
        "a header is a list of values, so it never equals text. Add [0] after its name.",
    ),
    (r"\$\{", "placeholders are not expanded inside CEL. Write captured.NAME or fresh.NAME."),
)


class Unmeasured(Exception):
    """An expression has no value. The message says why."""


class Read(NamedTuple):
    """Such as `steps.send.status`. `name` is None where the whole root is read."""

    root: str
    name: str | None
    field: str | None
    start: int
    end: int
    """Where `root.name` ends."""


def masked(expression: str) -> str:
    """The expression at the same length, with each string as `'___'` and each comment as spaces."""
    return _LITERAL.sub(
        lambda match: " " * len(match[0]) if match[0].startswith("//") else f"'{'_' * (len(match[0]) - 2)}'", expression
    )


@lru_cache(maxsize=4096)
def read_places(expression: str) -> tuple[Read, ...]:
    def member(match: re.Match[str], dotted: int) -> str | None:
        return match[dotted] or (expression[slice(*match.span(dotted + 1))] if match[dotted + 1] else None)

    places = []
    code = masked(expression)
    for match in _READ.finditer(code):
        end = code.index("]", match.end(3)) + 1 if match[3] is not None else max(match.end(1), match.end(2))
        places.append(Read(match[1], member(match, 2), member(match, 4), match.start(), end))
    return tuple(places)


def reads(expression: str) -> set[tuple[str, str | None]]:
    return {(place.root, place.name) for place in read_places(expression)}


def problem_with(expression: str) -> str | None:
    if len(expression) > MOST_CHARACTERS:
        return f"an expression may have {MOST_CHARACTERS:,} characters at most. Split it into several."
    code = masked(expression)
    for pattern, advice in _MISTAKES:
        if re.search(pattern, code):
            return advice
    if re.search(r"(?<!\$)\$\{[\w.]+\}", expression):
        return _MISTAKES[-1][1] + " For the text itself, write '$' + '{'."
    return _syntax_problem(expression)


@lru_cache(maxsize=4096)
def _syntax_problem(expression: str) -> str | None:
    try:
        bounded.call("compile", expression)
    except bounded.Failed as error:
        found = re.search(r"<input>:\d+:(\d+): (?:Syntax error: )?(.*?)(?: expecting|\n|$)", str(error))
        detail = f"{found[2]} at column {found[1]}" if found else str(error)[:200]
        return f"not valid CEL: {detail}. Check its brackets, quotes and operators (==, &&, ||)."
    return None


def evaluate(expression: str, variables: Mapping[str, Any], *, may_be_empty: bool = False) -> Any:
    """Raises Unmeasured."""
    empty = {} if may_be_empty else _empty_observations(expression, variables)
    program = vacuity.guarded(expression, masked(expression), empty) if empty else expression
    try:
        return bounded.call("evaluate", macros.linear(program, masked(program)), dict(variables))
    except bounded.Failed as error:
        raise Unmeasured(_explain(error, expression, variables)) from None


def _empty_observations(expression: str, variables: Mapping[str, Any]) -> dict[int, str]:
    """Their names, by where the expression reads them."""
    empty = {}
    for place in read_places(expression):
        if place.root == "responses" and not variables.get("responses"):
            empty[place.start] = place.root
        elif place.root in ("state", "before", "streams", "effects"):
            for name, rows in variables.get(place.root, {}).items():
                if not rows and place.name in (name, None):
                    empty[place.start] = f"{place.root}.{name}"
        elif place.root == "changes":
            # Any of its lists may be empty, and only one that `all` then meets counts.
            empty[place.start] = ".".join(filter(None, place[:3]))
    return empty


def _explain(error: bounded.Failed, expression: str, variables: Mapping[str, Any]) -> str:
    if error.kind in ("KeyError", "TypeError", "RuntimeError"):
        for reason in _dead_ends(expression, variables):
            return reason
    if error.kind == "KeyError":
        return f"there is no field {error}"
    if error.kind == "TypeError":
        return "it applies an operation to null, or to values of different types"
    if missing := re.match(r"Undefined variable or function: ('\w+')", str(error)):
        return f"{missing[1]} is not known, or does not apply to that type of value"
    return str(error).splitlines()[0][:300] if str(error) else error.kind


def _dead_ends(expression: str, variables: Mapping[str, Any]) -> Iterator[str]:
    """Each dotted path that meets null or a missing field, since the library's errors do not name it."""
    for chain in re.findall(r"(?<![\w.])\w+(?:\.\w+\b(?!\s*\())+", masked(expression)):
        root, *fields = chain.split(".")
        if root not in variables:
            continue
        value, path = variables[root], root
        for field in fields:
            if not isinstance(value, dict) or field not in value:
                yield (
                    f"{path} is null, so it has no field {field!r}"
                    if value is None
                    else f"{path} has no field {field!r}"
                )
                break
            value, path = value[field], f"{path}.{field}"
        else:
            if value is None:
                yield f"{path} is null"
