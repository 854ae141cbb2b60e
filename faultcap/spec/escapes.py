"""The ways in which a value is written inside other text. Captures undo them, and placeholders apply them."""

import base64
import html
import json
import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import quote, quote_plus, unquote, unquote_plus

Encoding = Literal["url", "form", "json", "html", "base64"]
_PERCENT = r"%[c-dC-D]H%[89abAB]H|%[eE]H(?:%[89abAB]H){2}|%[fF]H(?:%[89abAB]H){3}|%HH".replace("H", "[0-9a-fA-F]")
# Half of a surrogate pair is no character, so it stays as it is written.
_BACKSLASH = r"""\\u[dD][89abAB]HH\\u[dD][c-fC-F]HH|\\u(?![dD][89a-fA-F])HHHH|\\xHH|\\[bfnrt\\/"']""".replace(
    "H", "[0-9a-fA-F]"
)


def _from_backslash(escape: str) -> str:
    """JavaScript's as well as JSON's, since a page's script holds either."""
    return "'" if escape == "\\'" else str(json.loads('"' + escape.replace("\\x", "\\u00") + '"'))


def _from_base64(text: str) -> str:
    with suppress(ValueError):
        return base64.b64decode(text, validate=True).decode()
    return text


class _Way(NamedTuple):
    escape: re.Pattern[str]
    decode: Callable[[str], str]
    encode: Callable[[str], str]


WAYS: dict[str, _Way] = {
    "url": _Way(re.compile(_PERCENT), unquote, lambda text: quote(text, safe="")),
    "form": _Way(re.compile(_PERCENT + r"|\+"), unquote_plus, quote_plus),
    "json": _Way(re.compile(_BACKSLASH), _from_backslash, lambda text: json.dumps(text, ensure_ascii=False)[1:-1]),
    "html": _Way(re.compile(r"&#?\w{1,12};"), html.unescape, html.escape),
    "base64": _Way(re.compile(r"\A[\w+/]+=*\Z"), _from_base64, lambda text: base64.b64encode(text.encode()).decode()),
}


class Decoded:
    """A text with one kind of escape undone, and the way back to how each part of it was written."""

    def __init__(self, written: str, encoding: Encoding) -> None:
        self.encoding = encoding
        self._starts: list[int] = []
        self._shifts = [0]
        way = WAYS[encoding]

        def undo(escape: re.Match[str]) -> str:
            plain = way.decode(escape[0])
            self._starts.append(escape.start() - self._shifts[-1])
            self._shifts.append(self._shifts[-1] + len(escape[0]) - len(plain))
            return plain

        self.text = way.escape.sub(undo, written)

    def outside(self, at: int) -> int:
        """Where a position of `text` lies in what was written."""
        return at + self._shifts[bisect_left(self._starts, at)]
