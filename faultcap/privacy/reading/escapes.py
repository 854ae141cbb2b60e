"""Text as it reads with its percent, backslash and HTML escapes undone, and the way back to how it was written."""

import html
import json
import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, quote_plus

DEEPEST = 4
_BYTES = (
    "{0}[cdCD]{1}{0}[89abAB]{1}|{0}[eE]{1}(?:{0}[89abAB]{1}){{2}}|{0}[fF][0-4](?:{0}[89abAB]{1}){{3}}|{0}(?!00){1}{1}"
)
_HEX = "[0-9a-fA-F]"
ESCAPE = re.compile(
    r"(?=[%\\&])(?:"
    + "|".join(_BYTES.format(sign, _HEX) for sign in ("%", r"\\x"))
    + rf"|\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|\\u(?!0000){_HEX}{{4}}|\\[nrt\\\"'/]"
    + rf"|&(?:#[0-9]{{1,7}}|#[xX]{_HEX}{{1,6}}|[A-Za-z]{{2,12}});)"
)
WITH_A_PLUS = re.compile(r"(?<![^\s\0&=\"'<>])[^\s\0&=@+\"'<>]++\+[^\s\0&=@\"'<>]*+(?![=@])")


class Escaping(NamedTuple):
    decode: Callable[[str], str]
    encode: Callable[[str], str]


def character_of(escape: str) -> str:
    """The one character that it stands for, or else itself."""
    if escape[0] == "&":
        return character if len(character := html.unescape(escape)) == 1 else escape
    if escape[0] == "%" or escape[1] == "x":
        data = bytes.fromhex(re.sub(r"%|\\x", "", escape))
        with suppress(UnicodeDecodeError):
            return data.decode("latin-1" if len(data) == 1 else "utf-8")
        return escape
    return "'" if escape == "\\'" else str(json.loads(f'"{escape}"'))


def _undone(sign: str, text: str) -> str:
    return ESCAPE.sub(lambda match: character_of(match[0]) if match[0][0] == sign else match[0], text)


RAW = Escaping(str, str)
PERCENT = Escaping(partial(_undone, "%"), lambda text: quote(text, safe="", errors="replace"))
FORM = Escaping(lambda text: _undone("%", text.replace("+", " ")), lambda text: quote_plus(text, errors="replace"))
MARKUP = Escaping(html.unescape, html.escape)
JSON = Escaping(partial(_undone, "\\"), lambda text: json.dumps(text)[1:-1])
SINGLE_QUOTED = Escaping(partial(_undone, "\\"), lambda text: JSON.encode(text).replace("'", "\\'"))
_BY_SIGN = {"%": PERCENT, "&": MARKUP, "\\": JSON}


def may_be_escaped(text: str) -> bool:
    return "%" in text or "\\" in text or "&" in text or ("+" in text and "=" in text)


def _spaced(word: re.Match[str]) -> str:
    """In a query `+` is a space, unless it leads a phone number or the value was never encoded."""
    is_encoded = "%" in word[0] or word.string[word.start() - 1] == "="
    return word[0].replace("+", " ") if is_encoded else word[0]


class Layer:
    """A text, or what lies under one round of the escapes in another layer."""

    def __init__(self, text: str, outer: "Layer | None" = None, start: int = 0) -> None:
        self.text = text
        self._outer = outer
        self._escapes: list[int] = []
        self._shifts = [start]

    def with_inner(self, start: int) -> "list[Layer]":
        """Itself and the layers beneath it, which cover its text from `start` on."""
        layers = [self]
        while len(layers) <= DEEPEST and (inner := layers[-1]._inner(start)):
            layers.append(inner)
            start = 0
        return layers

    def _inner(self, start: int) -> "Layer | None":
        inner, written = Layer("", self, start), self.text[start:]

        def undo(escape: re.Match[str]) -> str:
            if len(character := character_of(escape[0])) == 1:
                inner._escapes.append(escape.start() - inner._shifts[-1] + start)
                inner._shifts.append(inner._shifts[-1] + len(escape[0]) - 1)
            return character

        inner.text = ESCAPE.sub(undo, WITH_A_PLUS.sub(_spaced, written) if "+" in written else written)
        return None if inner.text == written else inner

    def _outside(self, at: int) -> int:
        return at + self._shifts[bisect_left(self._escapes, at)]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where this part lies in the outermost text."""
        return self._outer.span(self._outside(start), self._outside(end)) if self._outer else (start, end)

    def spelled(self, start: int, end: int, new: str) -> str:
        """A replacement for this part, escaped as the part was."""
        if self._outer is None:
            return new
        outer, left, right = self._outer.text, self._outside(start), self._outside(end)
        if len(new) != end - start:
            escape = ESCAPE.search(outer, left, right)
            return self._outer.spelled(left, right, _BY_SIGN[escape[0][0]].encode(new) if escape else new)
        # A pseudonym keeps its punctuation, and a bug may lie in just how that was written.
        characters = []
        for at, character in enumerate(new, start):
            left, right = self._outside(at), self._outside(at + 1)
            if character == self.text[at]:
                character = outer[left:right]
            elif right - left > 1:
                character = _BY_SIGN[outer[left]].encode(character)
            characters.append(self._outer.spelled(left, right, character))
        return "".join(characters)
