"""What the readers give: a value with its place in the text, and its class once that is known."""

from typing import NamedTuple, Self

from faultcap.privacy.fields import Class
from faultcap.privacy.reading.escapes import RAW, Escaping

SEPARATOR = "\0"
"""Many texts are read as one, each between two of these."""


class Found(NamedTuple):
    start: int
    end: int
    found: Class
    escaping: Escaping = RAW
    field: str = ""
    parent: str = ""


class Written(str):
    """A value in a structure that was read from text. It is classified like any other, and replaced where it stands."""

    start: int
    end: int
    escaping: Escaping

    @classmethod
    def at(cls, text: str, start: int, end: int, escaping: Escaping = RAW) -> Self:
        value = cls(escaping.decode(text[start:end]))
        value.start, value.end, value.escaping = start, end, escaping
        return value
