"""Writes a recorded body in the most readable form that is sent as the very same bytes."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from faultcap.drafting.calls import Call
from faultcap.drafting.links import Use
from faultcap.drafting.templates import Piece, Slot, Templates, joined
from faultcap.limits import limit
from faultcap.privacy.messages import FORM_TYPE, PART_HEAD, json_in, media_type
from faultcap.spec.journal import Body
from faultcap.spec.messages import Unsendable, boundary_in, compose
from faultcap.spec.placeholders import escape
from faultcap.spec.recipe import Fields, JsonStyle, Part, Request

Keys = dict[str, Any]
"""The keys of a recipe's request that give its body."""

STYLES = [
    None,
    JsonStyle(ascii=True),
    *(JsonStyle(spaced=True, ascii=escaped) for escaped in (False, True)),
    *(JsonStyle(indent=indent, ascii=escaped) for indent in (2, 4) for escaped in (False, True)),
]
JSON_TOKEN = re.compile(r'"(?P<text>(?:[^"\\]|\\.)*+)"(?P<is_key>\s*:)?|(?P<number>-?\d[\d.eE+-]*)|[^"\d-]+|.', re.S)


class BodyWriter:
    def __init__(self, call: Call, templates: Templates) -> None:
        self._call = call
        self._templates = templates
        self._body = call.exchange.request.body
        self._headers = call.exchange.request.headers
        self._is_form = media_type(self._headers) == FORM_TYPE
        self._boundary = boundary_in(self._headers)
        self._charset = "latin-1" if self._body.base64 else "utf-8"

    def write(self) -> Keys:
        if not self._body.text:
            return {}
        if readable := next(filter(self._renders_as_recorded, self._readable()), None):
            return readable
        pieces = list(self._exact())
        if not self._body.base64:
            return {"body": joined(pieces)}
        if any(isinstance(piece, Slot) for piece in pieces):
            return {"body": joined(pieces), "charset": self._charset}
        return {"body_base64": self._body.text}

    def _renders_as_recorded(self, keys: Keys) -> bool:
        headers: Fields = {"content-type": escape(self._call.header("content-type"))}
        try:
            message = compose(Request(path="/", headers=headers, **keys), self._templates.values)
        except (Unsendable, ValueError):
            return False
        return self._templates.as_recorded(message.body or b"") == self._body.data

    def _readable(self) -> Iterator[Keys]:
        if self._boundary:
            yield {"multipart": self._parts(self._boundary)}
        elif self._body.base64:
            return
        elif (value := _plain_json(self._body.text)) is not None:
            written = self._json(value, "")
            yield from ({"json": written, "json_style": style} for style in STYLES)
        elif self._is_form and (pairs := pairs_in(self._body.text)):
            yield {"form": fields_of(pairs, self._call, self._templates)}

    def _json(self, value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {self._key(key): self._json(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._json(item, name) for item in value]
        if isinstance(value, str):
            return self._templates.text(value, Use(self._call, "field", name, as_text=True))
        return self._templates.number(value, Use(self._call, "field", name)) if type(value) in (int, float) else value

    def _key(self, key: str) -> str:
        return escape(key) if _is_a_name(key) else self._templates.text(key, Use(self._call, "text", ""))

    def _parts(self, boundary: bytes) -> dict[str, Any]:
        parts: dict[str, list[Any]] = {}
        for part in filter(None, map(PART_HEAD.match, self._body.data.split(b"--" + boundary))):
            head, content = part["head"].decode(errors="replace"), Body.of(part["content"])
            name, filename = _parameter(head, "name") or "", _parameter(head, "filename")
            media = re.search(r"content-type: *([^\r\n]+)", head, re.I)
            text = None if content.base64 else self._templates.text(content.text, Use(self._call, "field", name))
            file = Part(
                filename=filename and escape(filename),
                content_type=media and media[1],
                body=text,
                body_base64=content.text if content.base64 else None,
            )
            parts.setdefault(escape(name), []).append(text if file == Part(body=text) else file)
        return {name: values[0] if len(values) == 1 else values for name, values in parts.items()}

    def _exact(self) -> Iterator[Piece]:
        text = self._body.data.decode(self._charset)
        if self._boundary:
            yield from self._exact_parts(b"--" + self._boundary)
        elif json_in(text) is not None or media_type(self._headers).endswith("json"):
            yield from self._exact_json(text)
        elif self._is_form and not text.lstrip().startswith("<"):
            yield from exact_form(text, self._call, self._templates)
        elif "\0" in text:
            yield text
        else:
            yield from self._templates.pieces(text, Use(self._call, "text", ""))

    def _exact_json(self, text: str) -> Iterator[Piece]:
        name = ""
        for token in JSON_TOKEN.finditer(text):
            if token["number"]:
                pieces = list(self._templates.pieces(token[0], Use(self._call, "field", name)))
                yield from pieces if len(pieces) == 1 else [token[0]]
            elif token["is_key"] and _is_a_name(name := token["text"]):
                yield token[0]
            elif token["text"] is not None:
                use = Use(self._call, "text", "") if token["is_key"] else Use(self._call, "field", name, as_text=True)
                yield from ['"', *self._templates.spelled(token["text"], "json", use), '"', token["is_key"] or ""]
            else:
                yield from self._templates.pieces(token[0], Use(self._call, "text", ""))

    def _exact_parts(self, delimiter: bytes) -> Iterator[Piece]:
        for index, data in enumerate(self._body.data.split(delimiter)):
            yield delimiter.decode(self._charset) if index else ""
            part = PART_HEAD.match(data)
            if part is None or Body.of(part["content"]).base64:
                yield data.decode(self._charset)
                continue
            head, content, tail = (group.decode(self._charset) for group in part.groups(b""))
            use = Use(self._call, "field", _parameter(head, "name") or "")
            yield from [head, *self._templates.pieces(content, use), tail]


def pairs_in(form: str) -> list[tuple[str, str]] | None:
    try:
        return parse_qsl(form, keep_blank_values=True, strict_parsing=bool(form), errors="strict")
    except ValueError:
        return None


def fields_of(pairs: list[tuple[str, str]], call: Call, templates: Templates) -> Fields:
    fields: dict[str, list[Any]] = {}
    for name, value in pairs:
        text = templates.text(value, Use(call, "field", name))
        name = templates.text(name, Use(call, "text", ""))
        fields.setdefault(name, []).append(int(text) if re.fullmatch("0|[1-9][0-9]{0,8}", text) else text)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def exact_form(form: str, call: Call, templates: Templates) -> Iterator[Piece]:
    for index, pair in enumerate(form.split("&")):
        name, sign, value = pair.partition("=")
        yield "&" if index else ""
        yield from [*templates.spelled(name, "form", Use(call, "text", "")), sign]
        yield from templates.spelled(value, "form", Use(call, "field", name.replace("%5B", "[").replace("%5D", "]")))


def _is_a_name(key: str) -> bool:
    return bool(re.fullmatch("[A-Za-z_.]*", key))


def _parameter(head: str, name: str) -> str | None:
    found = re.search(rf'\b{name}="([^"]*)"', head)
    return found and found[1]


def _plain_json(text: str) -> Any:
    """None unless it is an object or an array that a recipe can hold."""
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    return value if isinstance(value, dict | list) and _depth(value) < limit("depth") - 10 else None


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [
        item
        for part in level
        if isinstance(part, dict | list)
        for item in (part.values() if isinstance(part, dict) else part)
    ]:
        depth += 1
    return depth
