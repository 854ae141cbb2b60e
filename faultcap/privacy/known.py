"""The values found so far, to be replaced wherever else they appear."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from faultcap.privacy.fields import Class
from faultcap.privacy.policy import STRENGTH
from faultcap.privacy.reading.found import SEPARATOR

FEW = 24
"""Up to this many words, looking for each is quicker than reading every word of the text."""

_TO_SPACES = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))
_WORD = re.compile(r"\S+")
_WHOLE = re.compile(rf"""(?<=[{SEPARATOR}"'/=])\w+(?=[{SEPARATOR}"'/&?#;])(?!["']\s*(?::|=>))""")
"""A word that is all of a text, a quoted value, a parameter or a part of a path."""
_MONTH = re.compile(r"(?<=\d/)May/\d", re.I)


class Sighting(NamedTuple):
    start: int
    end: int
    found: Class
    value: str


class _Spelling(NamedTuple):
    text: str
    offset: int
    """Of the word that it is filed under."""
    found: Class
    value: str


class Known:
    """Each value is filed under one of its words, so a search costs the same however many there are."""

    def __init__(self) -> None:
        self._values: dict[str, Class] = {}
        self._by_word: dict[str, list[_Spelling]] = {}
        self.only_whole: set[str] = set()
        """Names such as `Max`, which are found only as whole values in the same letter case."""

    def add(self, value: str, found: Class, *, only_whole: bool = False) -> None:
        if not only_whole:
            self.only_whole.discard(value)
        elif value not in self._values:
            self.only_whole.add(value)
        if value in self._values and STRENGTH[self._values[value].treatment] >= STRENGTH[found.treatment]:
            return
        self._values[value], text = found, _fold(value)
        if words := list(_WORD.finditer(_words_only(text))):
            rarest = min(words, key=lambda word: (len(self._by_word.get(word[0], ())), -len(word[0])))
            self._by_word.setdefault(rarest[0], []).append(_Spelling(text, rarest.start(), found, value))

    def find(self, text: str) -> Iterator[Sighting]:
        if not self._by_word:
            return
        folded = _fold(text)
        for word, at in self._places(folded):
            for spelling in self._by_word[word]:
                start = at - spelling.offset
                end = start + len(spelling.text)
                if (
                    start >= 0
                    and folded.startswith(spelling.text, start)
                    and _stands_alone(folded, start, end, spelling)
                    and (spelling.value not in self.only_whole or _is_whole(text, start, spelling.value))
                ):
                    yield Sighting(start, end, spelling.found, spelling.value)

    def _places(self, folded: str) -> Iterator[tuple[str, int]]:
        if len(self._by_word) <= FEW:
            words: set[str] | list[str] = list(self._by_word)
        else:
            spaced = _words_only(folded)
            words = {word for word in spaced.split() if word in self._by_word}
            if len(words) > FEW:
                yield from ((match[0], match.start()) for match in _WORD.finditer(spaced) if match[0] in words)
                return
        for word in words:
            at = folded.find(word)
            while at >= 0:
                yield word, at
                at = folded.find(word, at + len(word))


def _fold(text: str) -> str:
    # U+0130 is the one letter whose lower case is longer, which would shift every later position.
    return text.replace("\u0130", "i").lower()


def _words_only(folded: str) -> str:
    """The text at the same length, with spaces for all but letters and digits."""
    if folded.isascii():
        return folded.encode().translate(_TO_SPACES).decode()
    return re.sub(r"[\W_]", " ", folded)


def _is_whole(text: str, start: int, value: str) -> bool:
    return text.startswith(value, start) and bool(_WHOLE.match(text, start)) and not _MONTH.match(text, start)


def _stands_alone(folded: str, start: int, end: int, spelling: _Spelling) -> bool:
    """`Ann` is not in `annual`. A long secret is itself wherever it stands."""
    if spelling.found.treatment == "secret" and len(spelling.text) >= (16 if spelling.text.isalnum() else 10):
        return True
    joined_left = folded[start - 1 : start].isalnum() and folded[start].isalnum()
    return not joined_left and not (folded[end : end + 1].isalnum() and folded[end - 1].isalnum())
