"""Turns recorded text into a template: the same text, with a placeholder for each value that a replay makes anew."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from faultcap.drafting.calls import Call
from faultcap.drafting.links import Links, Use
from faultcap.drafting.words import is_fixed_segment
from faultcap.privacy import markers
from faultcap.spec.escapes import WAYS, Decoded, Encoding
from faultcap.spec.placeholders import before_placeholder, escape

# From coarse to fine. A value is looked up whole, and split only if nothing is known of it.
SEPARATORS = [
    re.compile(pattern)
    for pattern in (r"([<>\s]+)", r"([\"']+)", r"([/?&=,;#()\[\]{}\\]+)", r"([:.|@$]+)", f"({markers.SECRET.pattern})")
]
INSIDE_A_URL = 3
"""From this level on, a piece holds none of a URL's own signs."""
MOST_LAYERS = 4
LINK = re.compile(r"\$\{([^{}]+)\}(.*)")


class Slot(NamedTuple):
    name: str
    recorded: str
    """The text that it stands in for, as that was written."""
    encodings: tuple[Encoding, ...] = ()
    ending: str = ""

    def encoded(self, encoding: Encoding, recorded: str) -> "Slot":
        return self._replace(recorded=recorded, encodings=(*self.encodings, encoding))


Piece = str | Slot


def joined(pieces: Iterable[Piece]) -> str:
    done: list[str] = []
    literal: list[str] = []
    for piece in pieces:
        if isinstance(piece, Slot):
            done += [before_placeholder("".join(literal)), f"${{{'|'.join([piece.name, *piece.encodings])}}}"]
            literal = [piece.ending]
        else:
            literal.append(piece)
    return "".join([*done, escape("".join(literal))])


class Templates:
    """Writes the templates of one request."""

    def __init__(self, call: Call, links: Links) -> None:
        self._call = call
        self._links = links
        self._origin = re.compile(rf"(https?://{re.escape(call.host)}(?::(?:80|443))?)(?![\w.:-])", re.I)
        self._endings: dict[str, str] = {}
        self.values: dict[str, Any] = {"url": ""}
        """What each placeholder would hold if the replay's server answered just as the recorded one did."""

    def text(self, value: str, use: Use) -> str:
        return joined(self.pieces(value, use))

    def number(self, value: float, use: Use) -> float | str:
        text = self.text(str(value), use)
        if (link := LINK.fullmatch(text)) and self._links.is_number(link[1]) is None:
            self.values[link[1]] = value
        return text if link and not link[2] else value

    def spelled(self, written: str, encoding: Encoding, use: Use, layer: int = 0) -> Iterator[Piece]:
        """The pieces of escaped text, each keeping the escapes that it was written with."""
        decoded, at = Decoded(written, encoding), 0
        for piece in self.pieces(decoded.text, use, layer=layer + 1):
            end = at + len(piece.recorded if isinstance(piece, Slot) else piece)
            recorded, at = written[decoded.outside(at) : decoded.outside(end)], end
            yield piece.encoded(encoding, recorded) if isinstance(piece, Slot) else recorded

    def as_recorded(self, rendered: bytes) -> bytes:
        """Without what a draft adds to a value on purpose."""
        for value, ending in self._endings.items():
            for spelling in (ending, WAYS["url"].encode(ending)):
                rendered = rendered.replace((value + spelling).encode(), value.encode())
        return rendered

    def pieces(self, value: str, use: Use, level: int = 0, layer: int = 0) -> Iterator[Piece]:
        if slot := value and (self._encoded_link(value, use) or self._link(value, use)):
            yield slot
        elif level == 0 and len(parts := self._origin.split(value)) > 1:
            self.values["url"] = parts[1]
            for index, part in enumerate(parts):
                yield from [Slot("url", part)] if index % 2 else self.pieces(part, use._replace(place="text"), 0, layer)
        else:
            self._links.keep(value)
            yield from self._split(value, use, level, layer)

    def _split(self, value: str, use: Use, level: int, layer: int) -> Iterator[Piece]:
        level = next((at for at in range(level, len(SEPARATORS)) if SEPARATORS[at].search(value)), len(SEPARATORS))
        if level >= INSIDE_A_URL and layer < MOST_LAYERS and WAYS["url"].escape.search(value):
            yield from self.spelled(value, "url", use, layer)
            return
        if level == len(SEPARATORS):
            yield value
            return
        name, separator, in_query = use.name, "", False
        for index, part in enumerate(SEPARATORS[level].split(value)):
            if index % 2 and level < len(SEPARATORS) - 1:
                separator, in_query = part, in_query or (level == INSIDE_A_URL - 1 and "?" in part)
                yield part
                continue
            place = use.place if use.place.startswith("path") else "text"
            for piece in self.pieces(part, Use(self._call, place, name), level + 1, layer):
                # A marker hides whether its secret has signs that a query must escape.
                hidden = in_query and separator == "=" and markers.SECRET.fullmatch(part)
                yield piece.encoded("url", part) if hidden and isinstance(piece, Slot) else piece
            if is_fixed_segment(part) and use.place != "header":
                name = part

    def _link(self, value: str, use: Use) -> Slot | None:
        if not (link := LINK.fullmatch(self._links.link(value, use) or "")):
            return None
        name, ending = link.groups()
        self.values[name] = value
        if self._links.is_number(name):
            with suppress(ValueError):
                self.values[name] = json.loads(value)
        if ending:
            self._endings[value] = ending
        return Slot(name, value, ending=ending)

    def _encoded_link(self, value: str, use: Use) -> Slot | None:
        """A value that the client encoded before it sent it back."""
        encodings: tuple[Encoding, ...] = ("url", "form", "json", "html", "base64")
        for encoding in encodings:
            plain = Decoded(value, encoding).text if WAYS[encoding].escape.search(value) else value
            if plain != value and len(plain) > 5 and self._links.was_given(plain, use):
                slot = None if self._links.has_own_field(value, use) else self._link(plain, use)
                return slot and slot.encoded(encoding, value)
        return None
