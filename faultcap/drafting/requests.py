"""Rewrites a recorded request as a recipe's, with placeholders for all that will differ in a replay."""

import email.parser
import email.policy
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote

import msgspec

from faultcap.drafting.calls import URL, Call
from faultcap.drafting.links import Links, Use
from faultcap.drafting.supplies import Supplies
from faultcap.drafting.words import is_fixed_segment, looks_generated, names_a_passing_value
from faultcap.limits import limit
from faultcap.privacy import markers
from faultcap.privacy.messages import FORM_TYPE, media_type
from faultcap.spec.journal import Body
from faultcap.spec.placeholders import escape
from faultcap.spec.recipe import Fields, Part, Request
from faultcap.spec.rules.checks import CONTROL, HEADER_NAME

NOISE = re.compile(
    "host|connection|keep-alive|content-length|transfer-encoding|expect|te|upgrade.*|user-agent|accept-encoding|cookie"
    "|cache-control|pragma|priority|dnt|sec-(?!websocket-protocol).*|proxy-.*|via|forwarded|x-forwarded-.*|x-real-ip"
    "|traceparent|tracestate|baggage|sentry-trace|b3|x-b3-.*|x-amzn-trace-id|cf-.*|postman-token|if-modified-since"
)
# From coarse to fine. A value is looked up whole, and split only if nothing is known of it.
SEPARATORS = [
    re.compile(pattern)
    for pattern in (r"([<>\s]+)", r"([\"']+)", r"([/?&=,;#()\[\]{}\\]+)", r"([:.|@]+)", f"({markers.SECRET.pattern})")
]


class Placeholder(str):
    """Text that is not to be escaped."""


class RequestWriter:
    def __init__(self, call: Call, links: Links, supplies: Supplies) -> None:
        self._call = call
        self._links = links
        self._supplies = supplies
        self._origin = re.compile(rf"(https?://{re.escape(call.host)}(?::(?:80|443))?)(?![\w.:-])", re.I)
        self.lost_validator = False
        """It asked for a page only if that had changed since a visit before the recording."""

    def write(self, without: Iterable[str]) -> Request:
        path, query = self._address()
        body = self._body()
        return Request(
            method=self._call.method, path=path, query=query, headers=self._headers({*without}, body), **body
        )

    def text(self, value: str, use: Use) -> str:
        parts: list[str] = []
        literal = ""
        for part in self._parts(value, use, 0):
            if isinstance(part, Placeholder):
                # `$${` would be a literal, so a dollar sign cannot stand right before a placeholder.
                parts += [escape(literal.rstrip("$")), part]
                literal = ""
            else:
                literal += part
        return "".join([*parts, escape(literal)])

    def _parts(self, value: str, use: Use, level: int) -> Iterator[str]:
        if linked := value and self._links.link(value, use):
            yield Placeholder(linked)
            return
        if level == 0 and len(pieces := self._origin.split(value)) > 1:
            for index, piece in enumerate(pieces):
                yield from [Placeholder("${url}")] if index % 2 else self._parts(piece, use._replace(place="text"), 0)
            return
        self._links.keep(value)
        level = next((at for at in range(level, len(SEPARATORS)) if SEPARATORS[at].search(value)), len(SEPARATORS))
        if level == len(SEPARATORS):
            yield value
            return
        name = use.name
        for index, piece in enumerate(SEPARATORS[level].split(value)):
            if index % 2 and level < len(SEPARATORS) - 1:
                yield piece
                continue
            in_path = use.place.startswith("path")
            yield from self._parts(piece, Use(self._call, use.place if in_path else "text", name), level + 1)
            if is_fixed_segment(piece) and use.place != "header":
                name = piece

    def _address(self) -> tuple[str, Fields]:
        call = self._call
        pairs = _pairs(call.query)
        was_handed = any(self._came_in_an_address(name, value) for name, value in pairs or ())
        if whole := was_handed and self._links.address(f"{call.path}?{call.query}"):
            return whole, {}
        if pairs is None:
            return f"{self._path()}?{self.text(call.query, Use(call, 'text', ''))}", {}
        return self._path(), self._fields(pairs)

    def _came_in_an_address(self, name: str, value: str) -> bool:
        if self._links.was_chosen(value) or self._links.has_own_field(value, Use(self._call, "field", name)):
            return False
        return looks_generated(value) or names_a_passing_value(name)

    def _path(self) -> str:
        segments = self._call.path.lstrip("/\\").split("/")
        last = len(segments) - (2 if segments[-1] == "" else 1)
        written, name = [], ""
        for index, segment in enumerate(segments):
            plain = unquote(segment)
            new = self.text(plain, Use(self._call, "path_end" if index == last else "path", name))
            is_linked = new != escape(plain)
            written.append(re.sub("[/?#% ]", _percent, new) if is_linked else escape(segment))
            name = plain if is_fixed_segment(plain) and not is_linked else name
        return CONTROL.sub(_percent, "/" + "/".join(written))

    def _fields(self, pairs: list[tuple[str, str]]) -> Fields:
        fields: dict[str, list[Any]] = {}
        for name, value in pairs:
            text = self.text(value, Use(self._call, "field", name))
            name = self.text(name, Use(self._call, "text", ""))
            fields.setdefault(name, []).append(int(text) if re.fullmatch("0|[1-9][0-9]{0,8}", text) else text)
        return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}

    def _headers(self, without: set[str], body: dict[str, Any]) -> Fields:
        headers: Fields = {}
        self.lost_validator = bool(self._call.header("if-modified-since"))
        for name, values in self._call.exchange.request.headers.items():
            if name not in without and HEADER_NAME.fullmatch(name) and not NOISE.fullmatch(name):
                written = [self._header(name, value, body) for value in values if not CONTROL.search(value)]
                if kept := [value for value in written if value is not None]:
                    headers[name.title()] = kept[0] if len(kept) == 1 else [*kept]
        return headers

    def _header(self, name: str, value: str, body: dict[str, Any]) -> str | None:
        use = Use(self._call, "header", name)
        if name == "content-type":
            implied = ("json" in body and value == "application/json") or ("form" in body and value == FORM_TYPE)
            return None if implied or "multipart" in body else escape(value)
        if name == "accept":
            return None if value == "*/*" else "text/html" if value.startswith("text/html,") else escape(value)
        if name == "accept-language" and value.startswith("en") and not self._call.failed:
            return None
        if name == "content-encoding" and "body_base64" not in body:
            return None
        if name == "origin" and URL.match(value):
            return "${url}"
        if name == "referer" and (url := URL.match(value)):
            path = markers.SECRET.sub("-", url["path"]) if url["host"].lower() == self._call.host else "/"
            return "${url}" + self._linked_only(path)
        if name == "if-none-match" and self._call.method == "GET" and not self._links.can_link(value, use):
            self.lost_validator = True
            return None
        return self.text(value, use)

    def _linked_only(self, path: str) -> str:
        """A Referer must not make an id look like the client's own choice."""
        segments = path.split("/")
        uses = [
            (segment, Use(self._call, "text", before))
            for before, segment in zip(["", *segments], segments, strict=False)
        ]
        return "/".join(self.text(part, use) if self._links.can_link(part, use) else escape(part) for part, use in uses)

    def _body(self) -> dict[str, Any]:
        request = self._call.exchange.request
        body, media = request.body, media_type(request.headers)
        if body.missing:
            reason = f"The body of {self._call.id} was {body.missing} in the recording. Write it in."
            return {"body": self._supplies.need(f"{self._call.id}_body", reason)}
        if not body.text:
            return {}
        if media == "multipart/form-data" and (parts := self._multipart(body)):
            return {"multipart": parts}
        if body.base64:
            return {"body_base64": body.text}
        if (value := _exact_json(body.text)) is not None:
            return {"json": self._json(value, "")}
        if media == FORM_TYPE and (pairs := _pairs(body.text)):
            return {"form": self._fields(pairs)}
        return {"body": self.text(body.text, Use(self._call, "text", ""))}

    def _json(self, value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {self._key(key): self._json(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._json(item, name) for item in value]
        if isinstance(value, str):
            return self.text(value, Use(self._call, "field", name, as_text=True))
        if type(value) is int:
            text = self.text(str(value), Use(self._call, "field", name))
            return value if text == str(value) else text
        return value

    def _key(self, key: str) -> str:
        return escape(key) if re.fullmatch("[A-Za-z_.]*", key) else self.text(key, Use(self._call, "text", ""))

    def _multipart(self, body: Body) -> dict[str, Any]:
        head = f"Content-Type: {self._call.header('content-type')}\r\n\r\n".encode(errors="replace")
        parts: dict[str, list[Any]] = {}
        for part in email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + body.data).iter_parts():
            name, data = str(part.get_param("name", "", "content-disposition")), part.get_payload(decode=True)
            content = Body.of(data if isinstance(data, bytes) else b"")
            text = None if content.base64 else self.text(content.text, Use(self._call, "field", name))
            filename, media = part.get_filename(), part.get("content-type")
            file = Part(
                filename=filename and escape(filename),
                content_type=media and str(media),
                body=text,
                body_base64=content.text if content.base64 else None,
            )
            parts.setdefault(escape(name), []).append(text if file == Part(body=text) else file)
        return {name: values[0] if len(values) == 1 else values for name, values in parts.items()}


def _percent(match: re.Match[str]) -> str:
    return f"%{ord(match[0]):02X}"


def _pairs(form: str) -> list[tuple[str, str]] | None:
    """None if writing the pairs out again would not give the same request."""
    try:
        return parse_qsl(form, keep_blank_values=True, strict_parsing=bool(form), errors="strict")
    except ValueError:
        return None


def _exact_json(text: str) -> Any:
    """None for JSON that would not survive being parsed, such as a repeated key: the bug may lie in just that."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    try:
        value = msgspec.json.decode(text)
        json.loads(text, object_pairs_hook=without_repeats)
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
