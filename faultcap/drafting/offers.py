"""The values that an answer gave, any of which a later request may have used."""

import html
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from typing import Any

from faultcap.drafting import locators
from faultcap.drafting.calls import URL, Call
from faultcap.drafting.words import (
    LONGEST_VALUE,
    is_fixed_segment,
    looks_generated,
    names_a_passing_value,
    names_an_id,
    thing_at,
    things_in,
)
from faultcap.limits import limit
from faultcap.privacy import markers
from faultcap.privacy.messages import json_in, media_type
from faultcap.privacy.reading.structures import ATTRIBUTE
from faultcap.spec.escapes import WAYS, Decoded, Encoding
from faultcap.spec.recipe import Capture

SILENT_HEADERS = re.compile(
    "date|server|expires|age|vary|via|connection|keep-alive|transfer-encoding|cache-control|set-cookie|allow|alt-svc"
    "|last-modified|content-(?!location).*|access-control-.*|strict-.*|.*-policy|report-to|nel|x-ratelimit-.*"
)
PIECE = re.compile(r"""[^\s"'<>/?&=#,;()\[\]{}\\]+(?:=+(?![\w"'/%]))?""")
ELEMENT_TEXT = re.compile(r"<(?:[\w.-]+:)?([\w.-]+)[^<>]*>\s*([^<>\s]+)\s*<")
TAG = re.compile(r"<([a-zA-Z][\w-]*)\s[^<>]*>")
LINK = re.compile(r'<([^<>]+)>[^<,]*?rel="?([\w-]+)')
LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d+)?")


class Firmness(IntEnum):
    """How sure a capture is to find the same thing in a replay; the lowest is the surest."""

    NAMED = 0
    IN_A_LIST = 1
    BY_CONTEXT = 2


@dataclass(frozen=True, eq=False)
class Offer:
    call: Call
    value: str
    name: str
    """Of its field or header, or the word before it."""
    owner: str
    """What it belongs to, such as `orders`."""
    firmness: Firmness
    locate: Callable[[], str | Capture]
    is_id: bool = False
    is_number: bool = False
    is_address: bool = False
    """Its value is a path with a query, on the recorded server."""
    is_whole: bool = True
    """It is all of a field, an attribute or a quoted string, and not a word in a sentence."""

    @property
    def things(self) -> frozenset[str]:
        return things_in(self.name) or things_in(self.owner)


def offers_of(call: Call) -> Iterator[Offer]:
    answer = call.exchange.response
    if answer is None or call.failed or call.stream:
        return
    if (root := json_in(call.answer_text)) is not None:
        yield from _json(call, root, root, (), thing_at(call.path))
    elif "html" in media_type(answer.headers):
        yield from _page(call)
    for name, values in answer.headers.items():
        if values and not SILENT_HEADERS.fullmatch(name):
            yield from _header(call, name, values[0])
    for name, value in cookies_set_by(call):
        yield Offer(call, value, name, "", Firmness.IN_A_LIST, partial(Capture, cookie=name, unquote=True))
    yield from _text(call, call.answer_text, Capture, is_markup=_is_markup(call))


class Wording:
    """The texts of one answer, to be searched for a value however they encode it."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._found: dict[str, Offer] = {}

    @cached_property
    def _readings(self) -> list[tuple[str | None, str, list[Decoded]]]:
        """Each header's name or None for the body, its text, and the layers of escapes that were undone."""
        answer = self._call.exchange.response
        headers = answer.headers.items() if answer else ()
        texts = [(name, values[0]) for name, values in headers if values and not SILENT_HEADERS.fullmatch(name)]
        readings = []
        for name, text in [*texts, (None, self._call.answer_text)]:
            chains: list[list[Decoded]] = [[]]
            for encoding in ("html", "json", "url", "form"):
                inner = [(chain, chain[-1].text if chain else text) for chain in chains]
                chains += [[*chain, Decoded(each, encoding)] for chain, each in inner if _has(encoding, chain, each)]
            readings += [(name, text, chain) for chain in chains]
        return readings

    def offer(self, value: str) -> Offer | None:
        if value in self._found:
            return self._found[value]
        for needle in (value, WAYS["base64"].encode(value)):
            for header, text, chain in self._readings:
                plain = chain[-1].text if chain else text
                if needle in plain and (found := re.search(rf"(?<![\w%+\\-]){re.escape(needle)}(?![\w%+-])", plain)):
                    return self._found.setdefault(value, self._offer(value, found, header, text, chain))
        return None

    def _offer(self, value: str, found: re.Match[str], header: str | None, text: str, chain: list[Decoded]) -> Offer:
        call, (start, end) = self._call, found.span()
        before = found.string[max(0, start - 80) : start]
        name = next(reversed(re.findall(r"[A-Za-z][\w-]*", before.replace("&quot;", ""))), header or "")
        for layer in reversed(chain):
            start, end = layer.outside(start), layer.outside(end)
        undone: list[Encoding] = [layer.encoding for layer in chain]
        locate = partial(
            locators.in_text,
            partial(Capture, header=header),
            *(text, start, end, value),
            is_markup=header is None and _is_markup(call),
            undone=undone if found[0] == value else [*undone, "base64"],
        )
        is_whole = (
            before.endswith(('"', "'", "=", ">", "&quot;")) and found.string[found.end() : found.end() + 1] in "\"'&<\\"
        )
        is_whole = is_whole and not re.match(r'\\?"\s*:|&quot;:', found.string[found.end() : found.end() + 8])  # A key.
        return Offer(call, value, name, thing_at(call.path), Firmness.BY_CONTEXT, locate, is_whole=is_whole)


def _has(encoding: Encoding, chain: list[Decoded], text: str) -> bool:
    if encoding == "form":
        return not (chain and chain[-1].encoding == "url") and bool(re.search(r"[?&][\w-]+=[\w%.-]*\+", text))
    return bool(WAYS[encoding].escape.search(text))


def _is_markup(call: Call) -> bool:
    return call.answer_text.lstrip().startswith("<")


def cookies_set_by(call: Call) -> list[tuple[str, str]]:
    return [pair for line in call.answer_headers("set-cookie") for pair in cookies_in(line)[:1]]


def cookies_in(header: str) -> list[tuple[str, str]]:
    pairs = (part.partition("=") for part in header.split(";"))
    return [(name.strip(), value.strip().strip('"')) for name, _, value in pairs if value.strip()]


def _json(call: Call, root: Any, value: Any, location: locators.Location, owner: str) -> Iterator[Offer]:
    keys = [key for key in location if isinstance(key, str)]
    name = keys[-1] if keys else ""
    if isinstance(value, dict | list):
        owner = name if things_in(name) and name != "items" and is_fixed_segment(name) else owner
        for key, item in (
            (value.items() if isinstance(value, dict) else enumerate(value)) if len(location) < limit("depth") else ()
        ):
            yield from _json(call, root, item, (*location, key), owner)
    elif type(value) in (str, int, float) and value != "":
        firmness = Firmness.NAMED if len(keys) == len(location) else Firmness.IN_A_LIST
        locate = partial(locators.json_path, root, location)
        text, is_id = str(value), names_an_id(name)
        if (
            is_id
            or names_a_passing_value(name)
            or 3 < len(text) <= LONGEST_VALUE
            or (call.writes and len(location) <= 2)
        ):
            yield Offer(call, text, name, owner, firmness, locate, is_id, is_number=not isinstance(value, str))
        if address := _own_address(call, text):
            yield Offer(call, address, name, owner, firmness, locate, is_address=True)


def _header(call: Call, name: str, value: str) -> Iterator[Offer]:
    by_header = partial(Capture, header=name)
    yield Offer(call, value, name, thing_at(call.path), Firmness.NAMED, by_header, names_an_id(name))
    # In a replay the server may still call itself by its public name, which is no address of the workspace.
    origin = "" if LOOPBACK.fullmatch(call.host) else "(?:https?://[^/]+)?"
    if address := _own_address(call, value):
        locate = partial(by_header, regex=f"^{origin}(.+)" if origin else None)
        yield Offer(call, address, name, "", Firmness.NAMED, locate, is_address=True)
    for link in LINK.finditer(value) if name == "link" else ():
        if address := _own_address(call, link[1]):
            locate = partial(by_header, regex=f'<{origin}([^<>]+)>[^<,]*?rel="?{link[2]}')
            yield Offer(call, address, link[2], "", Firmness.NAMED, locate, is_address=True)
    yield from _text(call, value, by_header, is_markup=False)


def _own_address(call: Call, text: str) -> str | None:
    if "?" not in text:
        return None
    url = URL.fullmatch(text)
    if url and url["host"].lower() == call.host:
        return f"{url['path']}?{url['query']}"
    return text if text.startswith("/") else None


def _page(call: Call) -> Iterator[Offer]:
    seen: set[tuple[str, ...]] = set()
    for tag in TAG.finditer(call.answer_text):
        attributes = {
            match[1].lower(): html.unescape(match[match.lastindex or 0]) for match in ATTRIBUTE.finditer(tag[0])
        }
        element, name = tag[1].lower(), attributes.get("name", "")
        holder = "content" if element == "meta" else "value"
        if name and attributes.get(holder) and (element, name) not in seen:
            seen.add((element, name))
            locate = partial(Capture, css=f"{element}[name={json.dumps(name, ensure_ascii=False)}]", attr=holder)
            yield Offer(call, attributes[holder], name, thing_at(call.path), Firmness.NAMED, locate, names_an_id(name))
        if (
            (address := _own_address(call, attributes.get("href", "")))
            and (last := re.findall(r"[?&]([\w-]+)=", address))
            and (element, "?", last[-1]) not in seen
        ):
            seen.add((element, "?", last[-1]))
            locate = partial(Capture, css=f'{element}[href*="{last[-1]}="]', attr="href")
            yield Offer(call, address, last[-1], "", Firmness.IN_A_LIST, locate, is_address=True)


def _text(call: Call, text: str, capture: Callable[..., Capture], *, is_markup: bool) -> Iterator[Offer]:
    """Whatever stands out in text, found again by what comes before it."""

    def offer(name: str, start: int, end: int, is_id: bool) -> Offer:
        locate = partial(locators.in_text, capture, text, start, end, text[start:end], is_markup=is_markup)
        return Offer(
            call, text[start:end], name, thing_at(call.path), Firmness.BY_CONTEXT, locate, is_id, is_whole=False
        )

    for match in ELEMENT_TEXT.finditer(text) if is_markup else ():
        if names_an_id(match[1]) or looks_generated(match[2]):
            yield offer(match[1], *match.span(2), names_an_id(match[1]))
    word = ""
    for match in PIECE.finditer(text):
        piece = match[0].strip(":.")
        start = match.start() + match[0].find(piece)
        if secret := markers.SECRET.search(piece):
            yield offer(word, start + secret.start(), start + secret.end(), False)
        elif piece.isdigit() or looks_generated(piece) or (text[start - 1 : start] == "/" and re.search(r"\d", piece)):
            is_id = bool(word) and (text[start - 1 : start] == "/" or names_an_id(word))
            if "%" not in piece and (is_id or looks_generated(piece)):
                yield offer(word, start, start + len(piece), is_id)
        elif piece:
            word = piece
