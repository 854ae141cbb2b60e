"""Rewrites a recorded request as a recipe's. Apart from its placeholders, it is sent as it was recorded."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from faultcap.drafting.bodies import BodyWriter, exact_form, fields_of, pairs_in
from faultcap.drafting.calls import URL, Call
from faultcap.drafting.links import Links, Use
from faultcap.drafting.notes import Notes
from faultcap.drafting.supplies import Supplies
from faultcap.drafting.templates import Piece, Slot, Templates, joined
from faultcap.drafting.words import is_fixed_segment, looks_generated, names_a_passing_value
from faultcap.privacy import markers
from faultcap.privacy.messages import FORM_TYPE
from faultcap.spec.messages import PRINTABLE, Unsendable, compose
from faultcap.spec.placeholders import escape
from faultcap.spec.recipe import Fields, Request
from faultcap.spec.rules.checks import CONTROL, HEADER_NAME

OF_THE_CONNECTION = re.compile(
    "host|connection|keep-alive|content-length|transfer-encoding|expect|te|upgrade|cookie|sec-websocket-(?!protocol).*"
    "|proxy-.*|forwarded|x-forwarded-(?!for).*|if-modified-since"
)
"""These name the recorded server or its connection, or are the cookie jar's."""
OF_A_TRACE = re.compile("traceparent|tracestate|baggage|sentry-trace|b3|x-b3-.*|x-amzn-trace-id|postman-token")
OF_A_BROWSER = re.compile(
    "user-agent|accept-encoding|cache-control|pragma|priority|dnt|upgrade-.*|sec-(?!websocket).*|via|x-forwarded-for"
    "|x-real-ip|cf-.*"
)
ADDED_IF_ABSENT = ("accept", "user-agent")


class RequestWriter:
    def __init__(self, call: Call, links: Links, supplies: Supplies, notes: Notes, *, decisive: bool) -> None:
        """A `decisive` request is one that an assertion will read. It keeps even the headers that seldom matter."""
        self._call = call
        self._links = links
        self._supplies = supplies
        self._notes = notes
        self._decisive = decisive
        self._is_abridged = bool(call.stream) or (not decisive and call.header("user-agent").startswith("Mozilla"))
        self._templates = Templates(call, links)
        self.text = self._templates.text
        self.lost_validator = False
        """It asked for a page only if that had changed since a visit before the recording."""

    def write(self, without: Iterable[str]) -> Request:
        call, recorded = self._call, self._call.exchange.request
        address, body = self._address(), self._body()
        headers = self._headers({*without}, body)
        if "\ufffd" in recorded.url + "".join(map(str, headers.values())):
            self._supplies.need(
                f"{call.id}_text", f"The recorder spoiled bytes in the address or a header of {call.id}."
            )
        return Request(
            method=call.method,
            headers=headers,
            latin1_headers=[name for name in headers if name.lower() in recorded.latin1_headers],
            compress=recorded.compressed,
            chunked="chunked" in call.header("transfer-encoding").lower(),
            **address,
            **body,
        )

    def _cannot_repeat(self, what: str) -> None:
        reason = f"{self._call.id} had {what}, which a recipe cannot send."
        if self._decisive:
            self._supplies.need(
                f"{self._call.id}_as_recorded", f"{reason} If that is not the cause, delete this entry."
            )
        else:
            self._notes.warn(reason)

    def _body(self) -> dict[str, Any]:
        request, name = self._call.exchange.request, self._call.id
        if request.body.missing:
            reason = f"The body of {name} was {request.body.missing} in the recording. Write it in."
            return {"body": self._supplies.need(f"{name}_body", reason)}
        if request.damage:
            self._supplies.need(f"{name}_body", f"The body of {name} {request.damage}. Put it right.")
        return BodyWriter(self._call, self._templates).write()

    def _address(self) -> dict[str, Any]:
        call = self._call
        pairs = pairs_in(call.query)
        was_handed = any(self._came_in_an_address(name, value) for name, value in pairs or ())
        if whole := was_handed and self._links.address(f"{call.path}?{call.query}"):
            return {"path": whole}
        path = "/" + call.path.lstrip("/\\")
        if path != call.path:
            self._cannot_repeat("a path that begins with two slashes")
        mark = "?" if "?" in call.exchange.request.url.partition("#")[0] else ""
        recorded = quote(path + mark + call.query, safe=PRINTABLE)
        pieces = list(self._path(path))
        readable = {"path": _as_path(pieces), "query": fields_of(pairs or [], call, self._templates)}
        if self._rendered(readable) == recorded:
            return readable
        exact = {"path": _as_path([*pieces, mark, *exact_form(call.query, call, self._templates)])}
        return exact | {"verbatim": bool(re.search(r'["<>\\^`{|}]', recorded))}

    def _rendered(self, address: dict[str, Any]) -> str | None:
        try:
            path = compose(Request(**address), self._templates.values).path
        except Unsendable:
            return None
        return self._templates.as_recorded(path.encode()).decode()

    def _came_in_an_address(self, name: str, value: str) -> bool:
        if self._links.was_chosen(value) or self._links.has_own_field(value, Use(self._call, "field", name)):
            return False
        return looks_generated(value) or names_a_passing_value(name)

    def _path(self, path: str) -> Iterator[Piece]:
        segments = path[1:].split("/")
        last = len(segments) - (2 if segments[-1] == "" else 1)
        name = ""
        for index, segment in enumerate(segments):
            use = Use(self._call, "path_end" if index == last else "path", name)
            pieces = list(self._templates.spelled(segment, "url", use))
            yield from ["/", *pieces]
            if is_fixed_segment(unquote(segment)) and not any(isinstance(piece, Slot) for piece in pieces):
                name = unquote(segment)

    def _headers(self, without: set[str], body: dict[str, Any]) -> Fields:
        headers: Fields = {}
        recorded = self._call.exchange.request.headers
        self.lost_validator = bool(self._call.header("if-modified-since"))
        for name, values in recorded.items():
            if not HEADER_NAME.fullmatch(name) or any(map(CONTROL.search, values)):
                self._cannot_repeat("a header that is not valid HTTP")
            elif name not in without and self._is_repeated(name):
                written = [self._header(name, value, body) for value in values]
                if kept := [value for value in written if value is not None]:
                    headers[name.title()] = kept[0] if len(kept) == 1 else [*kept]
        # Without a Host, the recorder may have kept only some headers.
        unwanted = [
            *(ADDED_IF_ABSENT if self._decisive and "host" in recorded else ()),
            *(["content-type"] if body else ()),
        ]
        return headers | {name.title(): [] for name in unwanted if name not in recorded}

    def _is_repeated(self, name: str) -> bool:
        if OF_THE_CONNECTION.fullmatch(name) or (OF_A_TRACE.fullmatch(name) and not self._decisive):
            return False
        return not (self._is_abridged and OF_A_BROWSER.fullmatch(name))

    def _header(self, name: str, value: str, body: dict[str, Any]) -> str | None:
        use, url = Use(self._call, "header", name), URL.match(value)
        if name == "content-type":
            implied = ("json" in body and value == "application/json") or ("form" in body and value == FORM_TYPE)
            return None if implied else escape(value)
        if name == "accept":
            is_a_page = self._is_abridged and value.startswith("text/html,")
            return None if value == "*/*" else "text/html" if is_a_page else escape(value)
        if name == "accept-encoding" and value == "identity" and not self._decisive:
            return None
        if name == "accept-language" and value.startswith("en") and self._is_abridged:
            return None
        if name == "origin" and url:
            return escape(value) if self._decisive and self._call.header("sec-fetch-site") == "cross-site" else "${url}"
        if name == "referer" and url:
            page = url["path"] + (f"?{url['query']}" if url["query"] and self._decisive else "")
            return "${url}" + self._linked_only(
                markers.SECRET.sub("-", page) if url["host"].lower() == self._call.host else "/"
            )
        if name == "if-none-match" and self._call.method == "GET" and not self._links.can_link(value, use):
            self.lost_validator = True
            return None
        if name.startswith("accept-") or name == "content-encoding" or OF_A_BROWSER.fullmatch(name):
            return self.text(value, use) if markers.SECRET.search(value) else escape(value)
        return self.text(value, use)

    def _linked_only(self, path: str) -> str:
        """A Referer must not make an id look like the client's own choice."""
        segments = path.split("/")
        uses = [
            (segment, Use(self._call, "text", before))
            for before, segment in zip(["", *segments], segments, strict=False)
        ]
        return "/".join(self.text(part, use) if self._links.can_link(part, use) else escape(part) for part, use in uses)


def _as_path(pieces: list[Piece]) -> str:
    """A path percent-encodes a placeholder by itself."""
    plain = [
        piece._replace(encodings=()) if isinstance(piece, Slot) and len(piece.encodings) == 1 else piece
        for piece in pieces
    ]
    return CONTROL.sub(lambda sign: quote(sign[0]), joined(plain))
