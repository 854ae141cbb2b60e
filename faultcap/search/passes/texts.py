"""Passes that shorten a body given as text. They cut pieces out, so all that stays is byte for byte as it was."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from faultcap.search.flow import all_steps
from faultcap.search.passes.fields import Asserted, in_requests
from faultcap.search.passes.parts import Best, Parts
from faultcap.spec.recipe import Recipe, Request

# A parser would rewrite prefixes and quoting, and trips over placeholders. Only the places of tags are needed.
MARKUP = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?\]\]>|<[?!][^<>]*>|<(/?)([^\s<>/]++)((?:"[^"<]*"|'[^'<]*'|[^<>"'])*+)>""", re.S
)
ATTRIBUTE = re.compile(r"""\s++([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""")
# A line that starts with white space continues the one before, as in vCard, iCalendar and mail.
LINE = re.compile(r"[^\n]*(?:\n[ \t][^\n]*)*\n|.+", re.S)
WORD = re.compile(r"[^\s&]+[ \t&]*")
NAMED_VALUE = re.compile(r"""["']?([\w-]*)["']?\s*[:=]?\s*(.*)""", re.S)


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    label: str
    name: str = ""
    value: str = ""


@dataclass
class Element:
    name: str
    depth: int
    start: int
    attributes: list[Piece]
    end: int = 0
    texts: dict[str, list[str]] = field(default_factory=dict)
    """The text of it and of everything inside it, by tag."""


def xml_elements(best: Best) -> Iterator[Parts]:
    for depth in itertools.count(1):
        recipe = best()
        if not any(each.depth == depth for _, body in _bodies(recipe) for each in _elements(body)):
            return
        yield _cutting(recipe, partial(_removable, depth=depth, asserted=Asserted(recipe)))


def xml_attributes(best: Best) -> Iterator[Parts]:
    yield _cutting(best(), lambda body: [piece for element in _elements(body) for piece in element.attributes])


def text_lines(best: Best) -> Iterator[Parts]:
    yield _cutting(best(), lambda body: [] if _elements(body) or _is_one_line(body) else _split(body, LINE, "line"))


def text_words(best: Best) -> Iterator[Parts]:
    """Of a body that is one line: its words, or the fields of a form."""
    yield _cutting(
        best(), lambda body: _split(body, WORD, "word") if _is_one_line(body) and not _elements(body) else []
    )


def _cutting(recipe: Recipe, pieces_of: Callable[[str], list[Piece]]) -> Parts:
    asserted = Asserted(recipe)
    places = [
        (step_id, piece, piece.label)
        for step_id, body in _bodies(recipe)
        for piece in pieces_of(body)
        if not asserted.protects(piece.name, piece.value)
    ]
    return in_requests(recipe, places, _without_pieces)


def _bodies(recipe: Recipe) -> list[tuple[str, str]]:
    return [(step.id, step.request.body) for step in all_steps(recipe) if step.request and step.request.body]


def _without_pieces(request: Request, pieces: list[Piece]) -> Request:
    body, ordered = request.body or "", sorted(pieces, key=lambda piece: piece.start)
    starts, ends = [0, *(piece.end for piece in ordered)], [*(piece.start for piece in ordered), len(body)]
    return replace(request, body="".join(body[start:end] for start, end in zip(starts, ends, strict=True)))


def _is_one_line(body: str) -> bool:
    return "\n" not in body.strip()


def _split(body: str, pattern: re.Pattern[str], unit: str) -> list[Piece]:
    pieces = []
    for number, match in enumerate(pattern.finditer(body), 1):
        name, value = NAMED_VALUE.findall(match[0].strip(" \t\r\n&"))[0]
        pieces.append(Piece(match.start(), match.end(), f"{unit} {number}", name, value or name))
    return pieces


def _removable(body: str, depth: int, asserted: Asserted) -> list[Piece]:
    return [
        Piece(len(body[: element.start].rstrip()), element.end, f"element {element.name} at {element.start}")
        for element in _elements(body)
        if element.depth == depth and not asserted.protects(element.name, element.texts)
    ]


def _elements(body: str) -> list[Element]:
    """In document order. Empty unless the body is markup whose tags all close."""
    if not body.lstrip("\ufeff \t\r\n").startswith("<"):
        return []
    elements: list[Element] = []
    inside: list[Element] = []
    text_from = 0
    for tag in MARKUP.finditer(body):
        closing, name, rest = tag.groups()
        if inside and (text := body[text_from : tag.start()].strip()):
            for element in inside:
                element.texts.setdefault(inside[-1].name, []).append(text)
        text_from = tag.end()
        if name and not closing:
            inside.append(Element(name, len(inside), tag.start(), _attributes(tag)))
            elements.append(inside[-1])
        if name and (closing or rest.endswith("/")):
            if not inside or inside[-1].name != name:
                return []
            inside.pop().end = tag.end()
    return [] if inside else elements


def _attributes(tag: re.Match[str]) -> list[Piece]:
    return [
        Piece(found.start(), found.end(), f"attribute {found[1]} at {found.start()}", found[1], found[2][1:-1])
        for found in ATTRIBUTE.finditer(tag.string, tag.start(3), tag.end(3))
        if not found[1].startswith("xmlns")
    ]
