"""Reads the structures that text holds, whichever source it came from, as objects whose values know their place."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote_plus

from faultcap.privacy import fields
from faultcap.privacy.fields import Classifier
from faultcap.privacy.reading import printed, statements
from faultcap.privacy.reading.escapes import FORM, MARKUP, RAW, Escaping
from faultcap.privacy.reading.found import Written

Reader = Callable[[str, int, int], Any]

_NAME = r"[\w%.\[\]$:-]{1,200}+"
WHOLE_FORM = re.compile(
    rf"\0\??({_NAME}=(?:[^&\0\n]*+(?:&(?:{_NAME}(?:=[^&\0\n]*+)?)?)+|(?!['\"])[^&\0\s]*+))\n?(?=\0)"
)
PAIR = re.compile(r"([^&=]*)=([^&]*)")
FIRST_LINE = re.compile(r"\0([^\0\n]{3,2000}+)\n[^\0]+")
HEADING = re.compile(r"\ufeff?\"?[\w .-]{1,60}\"?(?:[,;\t]\"?[\w .-]{0,60}+\"?)++\r?")
QUOTED_CELL = Escaping(lambda text: text.replace('""', '"'), lambda text: text.replace('"', '""'))
PART = re.compile(r'form-data; ?name="([^"\0\n]{1,200})"\r?\n(?:[\w-]+:[^\n\0]*\n){0,5}\r?\n([^\0]*?)(?=\r?\n--|\0|\Z)')
TAG = re.compile(
    r"<(?P<closes>/?)(?:[\w.-]++:)?(?P<name>[\w.-]++)(?P<attributes>\s[^<>\0]*+|/?)>"
    r"(?:\s*+<!\[CDATA\[(?P<data>[^\0<]*?)\]\]>|\s*+(?P<text>[^<\0]+))?|\0"
)
ATTRIBUTE = re.compile(r"""\s([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>"']+))""")
NAMED_BY_ATTRIBUTE = frozenset({"input", "meta", "param", "property", "entry", "add", "field", "textarea", "attribute"})
HTML_ELEMENTS = frozenset({"code", "key"})
DEEPEST = 60


def structures_in(text: str, classifier: Classifier) -> Iterator[Any]:
    def is_classified(name: str) -> object:
        return classifier.of("", name)

    for match in WHOLE_FORM.finditer(text):
        yield form(text, *match.span(1))
    for match in FIRST_LINE.finditer(text) if "\n" in text else ():
        heading = match[1].rpartition("=")[2]
        if HEADING.fullmatch(heading) and any(map(is_classified, re.split("[,;\t]", heading))):
            # One quote too many opens a JSON string that holds the table.
            yield table(text, match.end(1) - len(heading) + heading.count('"') % 2, match.end())
    if parts := [(match[1], Written.at(text, *match.span(2))) for match in PART.finditer(text)]:
        yield _by_name(parts)
    yield from statements.rows_in(text, is_classified)
    if "</" in text or "/>" in text or "<input" in text:
        yield from _elements(text, is_classified)
    yield from printed.objects_in(text)


def form(text: str, start: int, end: int) -> Any:
    pairs = PAIR.finditer(text, start, end)
    return [_by_name([(unquote_plus(pair[1]), Written.at(text, *pair.span(2), FORM)) for pair in pairs])]


def table(text: str, start: int, end: int) -> Any:
    delimiter = max(",;\t", key=text[start:end].partition("\n")[0].count)
    cells = re.compile(rf'(?:"((?:[^"]|"")*+)"|([^{delimiter}\r\n]*+))[^{delimiter}\r\n]*+({delimiter}|\r\n?|\n|\Z)')
    rows: list[list[Written]] = [[]]
    for cell in cells.finditer(text, start, end):
        is_quoted = cell[1] is not None
        rows[-1].append(Written.at(text, *cell.span(1 if is_quoted else 2), QUOTED_CELL if is_quoted else RAW))
        if cell[3] != delimiter:
            rows.append([])
    names = [name.strip('\ufeff "') for name in rows[0]]
    return [_by_name(list(zip(names, row, strict=False))) for row in rows[1:]]


def _by_name(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = defaultdict(list)
    for name, value in pairs:
        values[name].append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


def _elements(text: str, is_classified: Callable[[str], object]) -> Iterator[Any]:
    """Each element's children and attributes, under its name. HTML leaves tags open, so this is lenient too."""
    opened: list[tuple[str, list[tuple[str, Any]]]] = [("", [])]

    def closed(depth: int) -> Iterator[Any]:
        while len(opened) > depth:
            name, members = opened.pop()
            if members:
                yield {name: _by_name(members)}

    for tag in TAG.finditer(text):
        name = tag["name"]
        if name is None or len(opened) > DEEPEST:
            yield from closed(0)
            opened.append(("", []))
        if name is None:
            continue
        if tag["closes"]:
            yield from closed(next((at for at in range(len(opened) - 1, 0, -1) if opened[at][0] == name), DEEPEST))
            continue
        value = None
        if (group := "data" if tag["data"] else "text" if tag["text"] else "") and text.startswith("</", tag.end()):
            end = tag.start(group) + len(tag[group].rstrip())
            value = Written.at(text, tag.start(group), end, MARKUP if group == "text" else RAW)
            if name not in HTML_ELEMENTS:
                opened[-1][1].append((name, value))
        members: list[tuple[str, Any]] = []
        if name.lower() in NAMED_BY_ATTRIBUTE:
            given = _attributes(text, *tag.span("attributes"))
            labels = [str(given[key]) for key in ("name", "key", "id", "type") if key in given]
            if labels and (value := given.get("value") or given.get("content") or value):
                yield {next(filter(is_classified, labels), labels[0]): value}
        elif tag["attributes"] and fields.is_a_person(name):
            members += _attributes(text, *tag.span("attributes")).items()
        opened.append((name, members))
        if tag["attributes"].endswith("/"):
            yield from closed(len(opened) - 1)
    yield from closed(0)


def _attributes(text: str, start: int, end: int) -> dict[str, Written]:
    matches = ATTRIBUTE.finditer(text, start, end)
    return {match[1].lower(): Written.at(text, *match.span(match.lastindex or 0), MARKUP) for match in matches}
