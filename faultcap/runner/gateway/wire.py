"""HTTP/1.1 on one accepted connection, with the control over it that faults need."""

import socket
import time
from contextlib import suppress
from http import HTTPStatus
from typing import TYPE_CHECKING

import h11

from faultcap.runner.gateway.calls import Answer, end_to_end
from faultcap.spec.common import Headers

if TYPE_CHECKING:
    import ssl

CHUNK = 65536
HEAD_BYTES = 256 * 1024
TLS_HANDSHAKE = b"\x16"
REASONS = {status.value: status.phrase for status in HTTPStatus}


class HungUp(Exception):
    """The caller left before its request was complete."""


class Garbled(Exception):
    """What the caller sent is not HTTP/1.1."""


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connection
        self._method = b""
        self._http = self._new_parser()

    def opens_with_tls(self) -> bool:
        return self._socket.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE

    def start_tls(self, context: "ssl.SSLContext") -> None:
        # Wrapping takes a socket over, and the original must stay in the hands of whoever shuts it down.
        self._socket = context.wrap_socket(self._socket.dup(), server_side=True)

    def open_tunnel(self) -> None:
        self._socket.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        early, _ = self._http.trailing_data
        self._http = self._new_parser()
        if early:
            self._http.receive_data(early)

    def read_head(self) -> tuple[str, str, Headers]:
        """The next request's method, target and headers."""
        request = self._next()
        if not isinstance(request, h11.Request):
            raise HungUp
        self._method = request.method
        headers: Headers = {}
        for name, value in request.headers:
            headers.setdefault(name.decode(), []).append(value.decode(errors="replace"))
        return request.method.decode(), request.target.decode(), headers

    def read_body(self, most: int) -> tuple[bytes, bool]:
        """The body, and whether it was cut off at `most` bytes."""
        if self._http.they_are_waiting_for_100_continue:
            self._socket.sendall(self._http.send(h11.InformationalResponse(status_code=100, headers=[])))
        body = bytearray()
        while isinstance(event := self._next(), h11.Data):
            body += event.data
            if len(body) > most:
                return bytes(body[:most]), True
        return bytes(body), False

    def send(self, answer: Answer) -> bool:
        """Whether the connection can carry another request."""
        passed_on = end_to_end(answer.headers)
        headers = [(name.encode(), one.strip().encode()) for name, values in passed_on.items() for one in values]
        has_body = answer.status not in (204, 304)
        length = answer.length_for_head if self._method == b"HEAD" else len(answer.body)
        if has_body and length is not None:
            headers.append((b"content-length", b"%d" % length))
        reason = REASONS.get(answer.status, "")
        data = self._http.send(h11.Response(status_code=answer.status, headers=headers, reason=reason))
        if has_body and self._method != b"HEAD":
            data += self._http.send(h11.Data(answer.body))
        self._socket.sendall(data + self._http.send(h11.EndOfMessage()))
        if self._http.our_state is not h11.DONE or self._http.their_state is not h11.DONE:
            return False
        self._http.start_next_cycle()
        return True

    def caller_leaves_within(self, seconds: float) -> bool:
        """Say nothing until the caller hangs up or the time is over."""
        deadline = time.monotonic() + seconds
        try:
            while True:
                self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
                if not (data := self._socket.recv(CHUNK)):
                    return True
                self._http.receive_data(data)
                if len(self._http.trailing_data[0]) > HEAD_BYTES:
                    return False
        except TimeoutError:
            return False
        except OSError:
            return True
        finally:
            self._socket.settimeout(None)

    def close(self) -> None:
        self._socket.close()

    def _next(self) -> object:
        data = None
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                data = self._socket.recv(CHUNK)
                self._http.receive_data(data)
        except h11.RemoteProtocolError as error:
            in_a_body = self._method and not self._http.trailing_data[0]
            raise (HungUp if data == b"" and in_a_body else Garbled) from error
        return event

    @staticmethod
    def _new_parser() -> h11.Connection:
        return h11.Connection(h11.SERVER, max_incomplete_event_size=HEAD_BYTES)
