"""Sanitizes the parts of an HTTP message."""

import json
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from faultcap.counting import check_json
from faultcap.importers.traffic.exchanges import CHARSET
from faultcap.privacy.reading import structures
from faultcap.privacy.respelling import respelled
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.common import Headers
from faultcap.spec.journal import Body

FORM_TYPE = "application/x-www-form-urlencoded"
ASSET_TYPE = re.compile(r"(?:image|font|audio|video)/.*|text/css|.*(?:java|ecma)script|application/(?:wasm|.*font.*)")
TEXT_TYPE = re.compile(r"text/.*|.*[/+-](?:xml|json|ndjson|yaml|graphql|urlencoded)")
QUERY = re.compile(r"[^?#]*\?([^#]*)")
PART_HEAD = re.compile(rb"(?P<head>.*?\r?\n\r?\n)(?P<content>.*?)(?P<tail>\r?\n)?\Z", re.S)


def media_type(headers: Headers) -> str:
    return headers.get("content-type", [""])[0].partition(";")[0].strip().lower()


def json_in(text: str) -> Any:
    """The object or array that a body holds, whatever its content type says; else None."""
    if not re.match(r"\ufeff?\s*[\[{]", text):
        return None
    # Refused, since as plain text its fields would be sanitized without their names.
    check_json(text.encode(errors="replace"), "A body")
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def sanitize_url(sanitizer: Sanitizer, url: str) -> str:
    return sanitizer.text(url, _query)


def _query(text: str, start: int, end: int) -> Any:
    query = QUERY.match(text, start, end)
    return structures.form(text, *query.span(1)) if query else None


def sanitize_headers(sanitizer: Sanitizer, headers: Headers) -> Headers:
    return dict(zip(headers, sanitizer.json(headers).values(), strict=False))


def sanitize_body(sanitizer: Sanitizer, body: Body, headers: Headers, *, is_answer: bool = False) -> Body:
    if not body.text:
        return body
    media = media_type(headers) or "application/octet-stream"
    treatment = _ruled(sanitizer, media)
    if treatment == "omit" or (
        is_answer and treatment is None and ASSET_TYPE.fullmatch(media) and not json_in(body.text)
    ):
        return Body(missing="omitted")
    boundary = re.search(r'boundary="?([^";]+)', headers["content-type"][0]) if media.startswith("multipart/") else None
    if boundary:
        parts = _multipart(sanitizer, body.data, b"--" + boundary[1].encode(errors="replace"))
        return msgspec.structs.replace(Body.of(parts), missing=body.missing)
    if body.base64 or "\0" in body.text:
        for charset in _charsets(body.data, headers.get("content-type", [""])[0], media):
            with suppress(LookupError, UnicodeError):
                if "\0" not in (text := body.data.decode(charset)):
                    new = _text(sanitizer, text, media)
                    data = body.data if new == text else new.encode(charset, "xmlcharrefreplace")
                    return msgspec.structs.replace(Body.of(data), missing=body.missing)
        if treatment is None:
            sanitizer.unclassified.add(media)
        return body
    return Body(_text(sanitizer, body.text, media), missing=body.missing)


def _charsets(data: bytes, content_type: str, media: str) -> list[str]:
    """What a body that is not UTF-8 says it is in. Latin-1, which is HTTP's default for text, loses no byte."""
    marked = {b"\xff\xfe": ["utf-16-le"], b"\xfe\xff": ["utf-16-be"]}.get(data[:2], [])
    declared = CHARSET.findall(content_type)
    return [*marked, *declared, "latin-1"] if declared or TEXT_TYPE.fullmatch(media) else []


def _ruled(sanitizer: Sanitizer, media: str) -> str | None:
    rules = reversed(sanitizer.policy.rules)
    return next((rule.treat for rule in rules if rule.body and fnmatchcase(media, rule.body.lower())), None)


def _text(sanitizer: Sanitizer, text: str, media: str) -> str:
    if (value := json_in(text)) is not None:
        new = sanitizer.json(value)
        return text if new == value else respelled(text, value, new, sanitizer.field)
    if media == FORM_TYPE and not text.lstrip().startswith("<"):
        return sanitizer.text(text, structures.form)
    return sanitizer.text(text, structures.table if media in ("text/csv", "text/tab-separated-values") else None)


def _multipart(sanitizer: Sanitizer, data: bytes, delimiter: bytes) -> bytes:
    return delimiter.join(_part(sanitizer, part) for part in data.split(delimiter))


def _part(sanitizer: Sanitizer, part: bytes) -> bytes:
    match = PART_HEAD.match(part)
    if not match:
        return sanitizer.text(part.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    head = match["head"].decode(errors="surrogateescape")
    name = re.search(r'\bname="([^"]*)"', head)
    media = re.search(r"content-type: *([^\r\n]+)", head, re.I)
    content = Body.of(match["content"])
    if name and "filename" not in head and not content.base64 and json_in(content.text) is None:
        content = Body(sanitizer.field(name[1], content.text))
    else:
        content = sanitize_body(sanitizer, content, {"content-type": [media[1] if media else "text/plain"]})
    return sanitizer.text(head).encode(errors="surrogateescape") + content.data + (match["tail"] or b"")
