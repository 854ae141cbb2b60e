"""Turns a recipe's request into the message that is sent. Nothing in a request can choose where it goes."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from msgspec import UNSET

from faultcap.runner.scenario.context import Context
from faultcap.spec.common import Headers
from faultcap.spec.placeholders import Unbound, escape, expand, expand_json, whole_name
from faultcap.spec.recipe import Fields, Part, Request
from faultcap.spec.rules.checks import CONTROL

Values = Mapping[str, Any]

# These describe the connection and the framing, which are the runner's. A recorded Host names another server.
_NOT_THE_RECIPES = ("host", "content-length", "transfer-encoding", "connection", "expect")
_DEFAULT_HEADERS = {"accept": ["*/*"], "user-agent": ["faultcap"]}
_URL_CHARACTERS = "%/?:@!$&'()*+,;=[]"


class Unsendable(Exception):
    pass


class Message(NamedTuple):
    method: str
    path: str
    headers: Headers
    body: bytes | None = None
    content_type: str | None = None
    """Sent unless the request or its principal gives one."""

    def head(self, host: str) -> bytes:
        lines = [f"{self.method} {self.path} HTTP/1.1", f"Host: {host}", "Connection: close"]
        lines += [f"{name.title()}: {value}" for name, values in self.headers.items() for value in values]
        if self.body is not None or self.method in ("POST", "PUT", "PATCH"):
            lines.append(f"Content-Length: {len(self.body or b'')}")
        return "\r\n".join([*lines, "", ""]).encode()


def compose(request: Request, values: Values) -> Message:
    """The request as its step wrote it, without the principal's credentials. Raises Unsendable."""
    try:
        path = _path(request.path, values)
        if query := urlencode(list(_pairs(request.query, values)), quote_via=quote):
            path += ("&" if "?" in path else "?") + query
        return Message(request.method.upper(), path, _headers(request.headers, values), *_body(request, values))
    except Unbound as error:
        raise Unsendable(f"it needs ${{{error.name}}}, which was not captured") from None


def as_principal(message: Message, name: str | None, context: Context, *, signing_in: bool = False) -> Message:
    """Adds the principal's credentials as they are now. While `signing_in`, those not yet made are left out."""
    headers = _DEFAULT_HEADERS | ({"content-type": [message.content_type]} if message.content_type else {})
    seeded = context.session.headers.get(name or "", {})
    headers |= _headers({escape(header): escape(value) for header, value in seeded.items()}, {})
    if principal := context.recipe.principals.get(name or ""):
        written: dict[str, Any] = {"authorization": principal.basic} if principal.basic else {}
        written |= {header.lower(): value for header, value in principal.headers.items()}
        for header, value in written.items():
            try:
                if header not in message.headers:
                    headers |= _credential(header, value, context.values)
            except Unbound as error:
                if not signing_in:
                    raise Unsendable(f"{name} needs ${{{error.name}}}, which was not captured") from None
    headers |= message.headers
    if cookie := context.jar(name).header(message.path, headers.pop("cookie", ())):
        headers["cookie"] = [cookie]
    for header, values in headers.items():
        if any(CONTROL.search(text) for text in (header, *values)):
            raise Unsendable(f"its {header} header would hold a line break or another control character")
    return message._replace(headers=headers)


def _credential(header: str, value: Any, values: Values) -> Headers:
    if isinstance(value, str | int | float):
        return _headers({header: value}, values)
    pair = f"{expand(value.user, values)}:{expand(value.password, values)}"
    return {header: [f"Basic {base64.b64encode(pair.encode()).decode()}"]}


def _path(written: str, values: Values) -> str:
    if whole_name(written) is None:
        path = expand(written.removeprefix("${url}"), values, lambda text: quote(text, safe=""))
    else:
        path = _own_path(expand(written, values), values["url"])
    if not path.startswith("/") or path.startswith(("//", "/\\")):
        raise Unsendable("its path does not start with one /, so it is not a path in the workspace")
    return quote(path.partition("#")[0], safe=_URL_CHARACTERS)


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


def _headers(fields: Fields, values: Values) -> Headers:
    headers: Headers = {}
    for name, value in _pairs(fields, values):
        if name.lower() not in _NOT_THE_RECIPES:
            headers.setdefault(name.lower(), []).append(value)
    return headers


def _body(request: Request, values: Values) -> tuple[bytes | None, str | None]:
    if request.json is not UNSET:
        return msgspec.json.encode(expand_json(request.json, values)), "application/json"
    if request.form is not None:
        return urlencode(list(_pairs(request.form, values))).encode(), "application/x-www-form-urlencoded"
    if request.multipart is not None:
        return _multipart(request.multipart, values)
    if request.body is not None:
        return expand(request.body, values).encode(), "text/plain; charset=utf-8"
    if request.body_base64 is not None:
        return base64.b64decode(request.body_base64), "application/octet-stream"
    return None, None


def _multipart(fields: Mapping[str, Any], values: Values) -> tuple[bytes, str]:
    parts = [
        _part(expand(name, values), item, values)
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    # A digest of the parts is the same in every run, and cannot occur inside them.
    boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:32].encode()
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
