"""One HTTP request on one connection to the target, under one deadline however slowly the target drips."""

import http.client
import io
import math
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, cast

from faultcap.errors import LimitExceeded
from faultcap.limits import limit
from faultcap.runner.scenario.context import SLICE, Context
from faultcap.spec.common import Headers
from faultcap.spec.journal import Body
from faultcap.spec.messages import Message

KEPT_OF_A_TRUNCATED_BODY = 64 * 1024
CLOSED_EARLY = "the connection closed before the answer was complete"


class NoResponse(Exception):
    """No whole answer came. The message says what happened instead."""


class Answer(NamedTuple):
    status: int
    headers: Headers
    body: Body
    cut_short: str | None = None


class CutShort(NoResponse):
    """The connection ended inside the body. `answer` is as much as came."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.cut_short)
        self.answer = answer


class Wire(io.RawIOBase):
    def __init__(self, context: Context, message: Message, timeout: float) -> None:
        self._context = context
        self._method = message.method
        self._timeout = timeout
        self._socket: socket.socket | None = None
        self.head = message.head(context.system.url.partition("//")[2])
        self.unsent = memoryview(self.head + message.payload)
        self.restart_clock()
        with self.failures_explained():
            self._socket = context.system.connect(timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(SLICE)

    def restart_clock(self, timeout: float | None = None) -> None:
        self._deadline = time.monotonic() + (self._timeout if timeout is None else timeout)

    def stop_clock(self) -> None:
        self._deadline = math.inf

    def send(self, count: int | None = None) -> None:
        """Send `count` more bytes, or all that is left."""
        left = len(self.unsent) if count is None else count
        # A server may answer and close before it has read a large body. Its answer is still there to read.
        with self.failures_explained(), suppress(BrokenPipeError, ConnectionResetError):
            while left > 0:
                sent = self._within_deadline("send", self.unsent[:left])
                self.unsent, left = self.unsent[sent:], left - sent

    def hang_up(self) -> None:
        """Close in mid-request, and give the target a moment to deal with that before the next step."""
        assert self._socket
        self.restart_clock(min(self._timeout, 2))
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            self.readinto(bytearray(1))

    def interrupt(self) -> None:
        """End a read that another thread is blocked in."""
        assert self._socket
        self._socket.shutdown(socket.SHUT_RDWR)

    def begin(self) -> http.client.HTTPResponse:
        """The answer, read as far as the end of its headers."""
        response = http.client.HTTPResponse(cast(socket.socket, self), method=self._method)
        with self.failures_explained():
            response.begin()
            while response.status in (102, 103):
                response.headers = None  # type: ignore[assignment]
                response.begin()
        return response

    def answer(self) -> Answer:
        response = self.begin()
        headers: Headers = {}
        for name, value in response.getheaders():
            headers.setdefault(name.lower(), []).append(value.encode("latin-1").decode(errors="replace"))
        most = limit("body_bytes")
        data = bytearray()
        with self.failures_explained():
            try:
                while len(data) <= most and (chunk := response.read1(1024 * 1024)):
                    data += chunk
            except (ConnectionError, http.client.IncompleteRead):
                raise CutShort(Answer(response.status, headers, Body.of(bytes(data)), CLOSED_EARLY)) from None
        if len(data) > most:
            return Answer(response.status, headers, _truncated(data))
        if response.length:
            reason = f"the connection closed {response.length:,} bytes before the end of the answer"
            raise CutShort(Answer(response.status, headers, Body.of(bytes(data)), reason))
        return Answer(response.status, headers, *_content(bytes(data), headers))

    @contextmanager
    def failures_explained(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise NoResponse(f"no answer within {self._timeout:g}s") from None
        except ConnectionRefusedError:
            raise NoResponse("the target refused the connection") from None
        except (OSError, http.client.IncompleteRead):
            raise NoResponse(CLOSED_EARLY) from None
        except (http.client.HTTPException, ValueError) as error:
            raise NoResponse(f"the answer is not valid HTTP ({type(error).__name__})") from None

    def _within_deadline(self, operation: str, buffer: Any) -> int:
        while time.monotonic() < self._deadline:
            self._context.check_alive()
            with suppress(TimeoutError):
                return int(getattr(self._socket, operation)(buffer))
        raise TimeoutError

    # The rest is what http.client asks of a socket.

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._within_deadline("recv_into", buffer)

    def close(self) -> None:
        if self._socket:
            self._socket.close()


def _truncated(data: bytes | bytearray) -> Body:
    return Body.of(bytes(data[:KEPT_OF_A_TRUNCATED_BODY]), truncated=True)


def _content(data: bytes, headers: Headers) -> tuple[Body, str | None]:
    if not data or "content-encoding" not in headers:
        return Body.of(data), None
    from faultcap import compression

    try:
        plain = compression.decompress(data, ",".join(headers["content-encoding"]), "body_bytes", "The answer")
    except LimitExceeded:
        return _truncated(b""), None
    except compression.CutShort:
        return Body.of(data), "the answer's compressed stream stops before its end"
    except compression.Undecodable:
        return Body.of(data), None
    return Body.of(plain), None
