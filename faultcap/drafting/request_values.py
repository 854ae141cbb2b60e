"""The values that a recorded request carries, apart from the credentials that a seed replaces."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from msgspec.structs import replace

from faultcap.drafting.principals import CSRF
from faultcap.importers.types import Request
from faultcap.spec.journal import Body

CREDENTIALS = re.compile("cookie|authorization")
Change = Callable[[str, str], str]
"""Gives a new value, from a place such as `query.email` and the value there."""


def values_in(request: Request) -> list[tuple[str, str]]:
    found = []

    def note(place: str, value: str) -> str:
        found.append((place, value))
        return value

    _rewritten(request, note)
    return found


def with_values(request: Request, mapping: Mapping[str, str]) -> Request:
    return _rewritten(request, lambda _, value: mapping.get(value, value))


def _rewritten(request: Request, change: Change) -> Request:
    """A part in which no value changes stays as it was spelled."""

    def changed(place: str, value: str) -> str:
        return value if CSRF.search(place) else change(place, value)

    def segment(number: int, written: str) -> str:
        new = changed(f"path.{number}", unquote(written))
        return written if new == unquote(written) else quote(new, safe="@")

    url = urlsplit(request.url)
    path = "/".join(segment(*each) for each in enumerate(url.path.split("/")))
    return replace(
        request,
        url=url._replace(path=path, query=_form(url.query, "query", changed)).geturl(),
        headers={
            name: values if CREDENTIALS.fullmatch(name) else [changed(f"header.{name}", each) for each in values]
            for name, values in request.headers.items()
        },
        body=_body(request.body, "".join(request.headers.get("content-type", ())), changed),
    )


def _form(text: str, place: str, change: Change) -> str:
    pairs = parse_qsl(text, keep_blank_values=True)
    new = [(name, change(f"{place}.{name}", value)) for name, value in pairs]
    return text if new == pairs else urlencode(new)


def _body(body: Body, media: str, change: Change) -> Body:
    if body.base64 or not body.text:
        return body
    if "urlencoded" in media:
        return replace(body, text=_form(body.text, "body", change))
    try:
        document = json.loads(body.text)
    except ValueError:
        return replace(body, text=change("body.text", body.text))
    new = _json(document, "body" if isinstance(document, dict) else "body.json", change)
    return body if new == document else replace(body, text=json.dumps(new))


def _json(value: Any, place: str, change: Change) -> Any:
    if isinstance(value, dict):
        return {key: _json(item, f"{place}.{key}", change) for key, item in value.items()}
    if isinstance(value, list):
        return [_json(item, place, change) for item in value]
    if type(value) is int:
        new = change(place, str(value))
        return int(new) if re.fullmatch(r"-?[0-9]{1,100}", new) else new
    return change(place, value) if isinstance(value, str) else value
