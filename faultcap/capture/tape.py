"""One exchange, noted down as it passes. Noting is cheap; making sense of it waits until it is wanted."""

import time
from collections.abc import Iterable

from msgspec.structs import replace

from faultcap import seam
from faultcap.importers.source import Broken
from faultcap.importers.traffic.exchanges import body_of, checked, header, headers_of, request_of
from faultcap.importers.types import Exchange, Request, Response
from faultcap.spec.common import Headers
from faultcap.spec.journal import Body

HUNG_UP = "The client closed the connection before the answer."
KINDS = {"empty": "fetch", "style": "stylesheet"}
Pairs = Iterable[tuple[bytes, bytes]] | Iterable[tuple[str, str]]


class Kept:
    """The start of a body, up to a size."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.data = bytearray()
        self.size = 0
        self.complete = False

    def add(self, piece: bytes) -> None:
        # An application that hands its server anything else gets the server's error, not one from here.
        if isinstance(piece, bytes | bytearray | memoryview):
            self.size += len(piece)
            self.data += piece[: self.most - len(self.data)]

    def is_whole(self, headers: Headers) -> bool:
        return self.size <= self.most and (self.complete or header(headers, "content-length") == str(self.size))


class Tape:
    def __init__(self, method: str, url: str, headers: Pairs, most_bytes: int) -> None:
        self.method = method
        self.url = _usable(url)
        self.request_headers = headers
        self.request_body = Kept(most_bytes)
        self.status = 0
        self.response_headers: Pairs = ()
        self.response_body = Kept(most_bytes)
        self.messages: list[Body] = []
        self.error = ""
        self.started_at = seam.now()
        self.duration_ms: float | None = None
        self._message_bytes = 0
        self._began = time.perf_counter()

    def mark_time(self) -> None:
        """Call it before each piece of the answer leaves. Any later, the client's next request may seem to overlap."""
        self.duration_ms = (time.perf_counter() - self._began) * 1000

    def finish(self) -> None:
        if self.duration_ms is None:
            self.mark_time()

    def add_message(self, data: bytes) -> None:
        if self._message_bytes + len(data) > self.response_body.most:
            self.response_body.complete = False
        else:
            self._message_bytes += len(data)
            self.messages.append(Body.of(data))

    @property
    def size(self) -> int:
        return len(self.url) + len(self.request_body.data) + len(self.response_body.data) + self._message_bytes

    def exchange(self) -> Exchange:
        headers, answer_headers = _headers(self.request_headers), _headers(self.response_headers)
        if not (self.request_body.size or headers.keys() & {"content-length", "transfer-encoding"}):
            self.request_body.complete = True
        sent, given = self.request_body, self.response_body
        latin1 = [_text(name).lower() for name, value in self.request_headers if Body.of(_bytes(value)).base64]
        request = request_of(
            "GET", self.url, headers, bytes(sent.data), truncated=not sent.is_whole(headers), latin1=latin1
        )
        answer = body_of(bytes(given.data), answer_headers, truncated=not given.is_whole(answer_headers))
        destination = header(headers, "sec-fetch-dest")
        return Exchange(
            request=replace(request, method=self.method),
            response=Response(status=self.status, headers=answer_headers, body=answer) if self.status else None,
            error=self.error,
            started_at=self.started_at,
            duration_ms=self.duration_ms,
            kind="websocket" if self.status == 101 else KINDS.get(destination, destination),
            messages=self.messages,
        )


def _usable(url: str) -> str:
    """A client may send a Host that no URL can hold. That must not cost the reports that its request is part of."""
    try:
        return checked(Request(method="GET", url=url)).url
    except Broken:
        return f"http://unknown.invalid/{url.partition('://')[2].partition('/')[2]}"


def _headers(pairs: Pairs) -> Headers:
    return headers_of((_text(name), _text(value)) for name, value in pairs)


def _bytes(value: str | bytes) -> bytes:
    return value if isinstance(value, bytes) else value.encode(errors="surrogateescape")


def _text(value: str | bytes) -> str:
    """Latin-1 loses no byte of a header that is not UTF-8."""
    data = _bytes(value)
    return data.decode("latin-1" if Body.of(data).base64 else "utf-8")
