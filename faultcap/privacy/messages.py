"""Sanitizes the parts of an HTTP message."""

import csv
import io
import json
import re
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote_plus

import msgspec

from faultcap.counting import check_json
from faultcap.privacy.patterns import FORM
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.common import Headers
from faultcap.spec.journal import Body

FORM_TYPE = "application/x-www-form-urlencoded"
ASSET_TYPE = re.compile(r"(?:image|font|audio|video)/.*|text/css|.*(?:java|ecma)script|application/(?:wasm|.*font.*)")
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
    address, hash_sign, fragment = url.partition("#")
    path, mark, query = address.partition("?")
    query = sanitize_form(sanitizer, query) if query else ""
    return sanitizer.text(path) + mark + query + (sanitizer.text(hash_sign + fragment) if fragment else hash_sign)


def sanitize_form(sanitizer: Sanitizer, form: str) -> str:
    """What does not change keeps its spelling, since a bug may lie in just that."""
    pairs = [pair.partition("=") for pair in form.split("&")]
    before = [{unquote_plus(name): unquote_plus(value)} for name, _, value in pairs]
    written = []
    for (name, sign, value), old, new in zip(pairs, before, sanitizer.json(before), strict=True):
        [(old_name, old_value)], [(new_name, new_value)] = old.items(), new.items()
        name = name if new_name == old_name else FORM.encode(new_name)
        written.append(name + sign + (value if new_value == old_value else FORM.encode(new_value)))
    return "&".join(written)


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
        if treatment is None:
            sanitizer.unclassified.add(media)
        return body
    return Body(_text(sanitizer, body.text, media), missing=body.missing)


def _ruled(sanitizer: Sanitizer, media: str) -> str | None:
    rules = reversed(sanitizer.policy.rules)
    return next((rule.treat for rule in rules if rule.body and fnmatchcase(media, rule.body.lower())), None)


def _text(sanitizer: Sanitizer, text: str, media: str) -> str:
    if (value := json_in(text)) is not None:
        new = sanitizer.json(value)
        return text if new == value else _as_json(new)
    if media == FORM_TYPE and not text.lstrip().startswith("<"):
        return sanitize_form(sanitizer, text)
    if media == "text/csv":
        return _table(sanitizer, text)
    return sanitizer.text(text)


def _as_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # A lone surrogate can only travel as its escape.
    return text.encode(errors="backslashreplace").decode()


def _table(sanitizer: Sanitizer, text: str) -> str:
    try:
        head, *rows = csv.reader(io.StringIO(text, newline=""))
    except (csv.Error, ValueError):
        return sanitizer.text(text)
    if len(set(head)) < len(head) or any(len(row) != len(head) for row in rows if row):
        return sanitizer.text(text)
    before = [head, *(dict(zip(head, row, strict=False)) for row in rows)]
    after = sanitizer.json(before)
    if after == before:
        return text
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\r\n" if "\r\n" in text else "\n")
    writer.writerows([after[0], *(row.values() for row in after[1:])])
    return out.getvalue()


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
