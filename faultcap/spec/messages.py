"""Turns a recipe's request into the message that is sent. Nothing in a request can choose where it goes."""

import base64
import hashlib
import json
import re
import string
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from msgspec import UNSET

from faultcap.spec.common import Headers
from faultcap.spec.placeholders import Unbound, expand, expand_json, whole_name
from faultcap.spec.recipe import Fields, JsonStyle, Part, Request
from faultcap.spec.rules.checks import CONTROL

Values = Mapping[str, Any]

# These describe the connection and the framing, which are the runner's. A recorded Host names another server.
_NOT_THE_RECIPES = ("host", "content-length", "transfer-encoding", "connection", "expect")
PRINTABLE = string.punctuation
_URL_CHARACTERS = "%/?:@!$&'()*+,;=[]"


class Unsendable(Exception):
    pass


class Message(msgspec.Struct, frozen=True, dict=True):
    method: str
    path: str
    headers: Headers
    body: bytes | None = None
    content_type: str | None = None
    """Sent unless the request or its principal gives one."""
    compress: str | None = None
    """`body` stays plain, so that a journal's copy can be searched and sanitized."""
    latin1_headers: tuple[str, ...] = ()
    chunked: bool = False

    @cached_property
    def payload(self) -> bytes:
        data = self.body or b""
        if self.compress:
            from faultcap.compression import compress

            data = compress(data, self.compress)
        if self.chunked:
            return (b"%x\r\n%s\r\n" % (len(data), data) if data else b"") + b"0\r\n\r\n"
        return data

    def head(self, host: str) -> bytes:
        lines = [f"{self.method} {self.path} HTTP/1.1", f"Host: {host}", "Connection: close"]
        lines += [f"{name.title()}: {value}" for name, values in self.headers.items() for value in values]
        if self.chunked:
            lines.append("Transfer-Encoding: chunked")
        elif self.body is not None or self.payload or self.method in ("POST", "PUT", "PATCH"):
            lines.append(f"Content-Length: {len(self.payload)}")
        return b"\r\n".join(
            line.encode("latin-1" if line.partition(":")[0].lower() in self.latin1_headers else "utf-8", "replace")
            for line in [*lines, "", ""]
        )


def compose(request: Request, values: Values) -> Message:
    """The request as its step wrote it, without the principal's credentials. Raises Unsendable."""
    try:
        path = _path(request.path, values, PRINTABLE if request.verbatim else _URL_CHARACTERS)
        if query := urlencode(list(_pairs(request.query, values)), quote_via=quote):
            path += ("&" if "?" in path else "?") + query
        headers = written_headers(request.headers, values)
        if request.compress:
            headers.setdefault("content-encoding", [request.compress])
        body, content_type = _body(request, headers, values)
        latin1_headers = tuple(map(str.lower, request.latin1_headers))
        return Message(
            request.method.upper(), path, headers, body, content_type, request.compress, latin1_headers, request.chunked
        )
    except UnicodeEncodeError:
        raise Unsendable(f"it holds a character that {request.charset} does not have") from None
    except Unbound as error:
        raise Unsendable(f"it needs ${{{error.name}}}, which was not captured") from None


def _path(written: str, values: Values, safe: str) -> str:
    if whole_name(written) is None:
        path = expand(written.removeprefix("${url}"), values, lambda text: quote(text, safe=""))
    else:
        path = _own_path(expand(written, values), values["url"])
    if not path.startswith("/") or path.startswith(("//", "/\\")):
        raise Unsendable("its path does not start with one /, so it is not a path in the workspace")
    return quote(path.partition("#")[0], safe=safe)


def _own_path(location: str, origin: str) -> str:
    if location.startswith("/"):
        return location
    for prefix in (origin, f"http://localhost:{urlsplit(origin).port}"):
        rest = location.removeprefix(prefix)
        if rest != location and rest[:1] in ("", "/", "?"):
            return "/" + rest.removeprefix("/")
    raise Unsendable("its path is a URL outside the workspace")


def _pairs(fields: Fields, values: Values) -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            yield expand(name, values), expand(item, values)


def written_headers(fields: Fields, values: Values) -> Headers:
    """An empty list stays, so that no default takes its place."""
    headers: Headers = {name.lower(): [] for name, value in fields.items() if value == []}
    for name, value in _pairs(fields, values):
        if name.lower() not in _NOT_THE_RECIPES:
            headers.setdefault(name.lower(), []).append(value)
    return headers


def _body(request: Request, headers: Headers, values: Values) -> tuple[bytes | None, str | None]:
    if request.json is not UNSET:
        return _json(expand_json(request.json, values), request.json_style), "application/json"
    if request.form is not None:
        return urlencode(list(_pairs(request.form, values))).encode(), "application/x-www-form-urlencoded"
    if request.multipart is not None:
        return _multipart(request.multipart, boundary_in(headers), values)
    if request.body is not None:
        return expand(request.body, values).encode(request.charset), f"text/plain; charset={request.charset}"
    if request.body_base64 is not None:
        return base64.b64decode(request.body_base64), "application/octet-stream"
    return None, None


def _json(value: Any, style: JsonStyle | None) -> bytes:
    if style is None:
        return msgspec.json.encode(value)
    separators = (",", ": ") if style.indent else (", ", ": ") if style.spaced else (",", ":")
    return json.dumps(value, indent=style.indent, separators=separators, ensure_ascii=style.ascii).encode()


def boundary_in(headers: Headers) -> bytes | None:
    found = re.match(
        r'multipart/.*?boundary=(?:"([^"]+)"|([^;\s]+))', "".join(headers.get("content-type", ())[:1]), re.I
    )
    return found and (found[1] or found[2]).encode()


def _multipart(fields: Mapping[str, Any], boundary: bytes | None, values: Values) -> tuple[bytes, str]:
    parts = [
        _part(expand(name, values), item, values)
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    # A digest of the parts is the same in every run, and cannot occur inside them.
    boundary = boundary or hashlib.sha256(b"".join(parts)).hexdigest()[:32].encode()
    body = b"".join(b"--%s\r\n%s\r\n" % (boundary, part) for part in parts) + b"--%s--\r\n" % boundary
    return body, f"multipart/form-data; boundary={boundary.decode()}"


def _part(name: str, value: Any, values: Values) -> bytes:
    def quoted(text: str) -> str:
        return text.translate({10: "%0A", 13: "%0D", 34: "%22"})

    part = value if isinstance(value, Part) else Part(body=value)
    head = f'Content-Disposition: form-data; name="{quoted(name)}"'
    if part.filename is not None:
        head += f'; filename="{quoted(expand(part.filename, values))}"'
    if part.content_type or part.filename is not None:
        head += f"\r\nContent-Type: {CONTROL.sub('', part.content_type or 'application/octet-stream')}"
    if part.body_base64 is not None:
        return f"{head}\r\n\r\n".encode() + base64.b64decode(part.body_base64)
    return f"{head}\r\n\r\n{expand('' if part.body is None else part.body, values)}".encode()
