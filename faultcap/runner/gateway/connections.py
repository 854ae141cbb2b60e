"""One connection to the gateway: which dependency it is for, and each request that it carries."""

import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from faultcap.errors import LimitExceeded
from faultcap.limits import limit
from faultcap.runner.gateway.calls import Answer, Call
from faultcap.runner.gateway.delivery import Delivery
from faultcap.runner.gateway.patterns import dependency_at
from faultcap.runner.gateway.wire import Garbled, HungUp, Wire
from faultcap.spec.common import Headers
from faultcap.spec.target import Target

if TYPE_CHECKING:
    import ssl

PROXY = ""
"""The name of the listener that the proxy variables point at."""


class Connections:
    def __init__(
        self,
        target: Target,
        delivery: Delivery,
        ports: Mapping[str, int],
        tls: "ssl.SSLContext | None",
    ) -> None:
        self._target = target
        self._delivery = delivery
        self._tls = tls
        self._by_address = {
            f"{host}:{port}": name for name, port in ports.items() if name for host in ("127.0.0.1", "localhost")
        }
        self._own_address = f"127.0.0.1:{ports[PROXY]}"
        self._most = limit("body_bytes")
        self._lock = threading.Lock()
        self._open_calls = 0
        self._last_active = time.monotonic()
        self._began_tls: set[str] = set()
        self._called_securely: set[str] = set()

    def quiet_for(self) -> float:
        with self._lock:
            return 0 if self._open_calls else time.monotonic() - self._last_active

    def report_distrust(self) -> None:
        """A client that rejects the certificate makes no call, and an absent effect would look like a pass."""
        for name in sorted(self._began_tls - self._called_securely):
            self._delivery.unmeasured(
                f"The target began HTTPS with {name or 'the gateway'} and sent no call. "
                "Have its client trust ${ca_file}."
            )

    def serve(self, listener: str, connection: socket.socket) -> None:
        self._last_active = time.monotonic()
        with closing(Wire(connection)) as wire:
            try:
                self._serve_requests(wire, listener)
            except (HungUp, OSError):
                pass
            except Garbled:
                reason = "The target sent the gateway something other than HTTP/1.1."
                self._delivery.block(listener or "the proxy", reason, listener or None)
            except Exception as error:
                # Whatever went wrong, a call went unanswered, and the run must not pass in silence.
                self._delivery.unmeasured(
                    f"The gateway could not answer a call to {listener or 'the proxy'} ({type(error).__name__})."
                )

    def _serve_requests(self, wire: Wire, listener: str) -> None:
        secure = self._secure(wire, listener)
        while True:
            method, target, headers = wire.read_head()
            if secure:
                self._called_securely.add(listener)
            with self._busy():
                authority, path, query = _split(method, target)
                if not authority and listener == PROXY:
                    authority = headers.get("host", [""])[0]
                if authority == self._own_address and path.startswith("/api/1/"):
                    if not wire.send(
                        self._delivery.take_report(self._read_call(wire, PROXY, method, path, query, headers))
                    ):
                        return
                    continue
                name = self._dependency_at(authority) if authority else listener
                if not name:
                    wire.send(self._undeclared(authority))
                    return
                if method != "CONNECT":
                    if not self._answer(wire, self._read_call(wire, name, method, path, query, headers)):
                        return
                    continue
                wire.read_body(0)
                if self._target.dependencies[name].mode == "blocked":
                    self._answer(wire, Call(dependency=name, method=method, path=authority))
                    return
                wire.open_tunnel()
            listener = name
            secure = self._secure(wire, listener)

    def _secure(self, wire: Wire, listener: str) -> bool:
        if self._tls is None or not wire.opens_with_tls():
            return False
        self._began_tls.add(listener)
        with self._busy():
            wire.start_tls(self._tls)
        return True

    def _read_call(self, wire: Wire, name: str, method: str, path: str, query: str, headers: Headers) -> Call:
        body, truncated = wire.read_body(self._most)
        call = Call(dependency=name, method=method, path=path, query_string=query, headers=headers, body=body)
        if truncated:
            return replace(call, truncated=True)
        return _decompressed(call) if "content-encoding" in headers else call

    def _answer(self, wire: Wire, call: Call) -> bool:
        answer = self._delivery.deliver(call, wire.caller_leaves_within)
        return answer is not None and wire.send(answer)

    def _dependency_at(self, authority: str) -> str | None:
        return self._by_address.get(authority) or dependency_at(authority, self._target.dependencies)

    def _undeclared(self, authority: str) -> Answer:
        destination = authority or "the proxy"
        reason = f"{destination} is not a declared destination. List it in a dependency's `hosts`."
        return self._delivery.block(destination, reason)

    @contextmanager
    def _busy(self) -> Iterator[None]:
        with self._lock:
            self._open_calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_calls -= 1
                self._last_active = time.monotonic()


def _split(method: str, target: str) -> tuple[str, str, str]:
    """The authority, path and query of a request's target. Only a request for a proxy names an authority."""
    if method == "CONNECT":
        return target.rpartition("@")[2], "", ""
    if target.startswith("/") or target == "*":
        path, _, query = target.partition("?")
        return "", path, query
    try:
        url = urlsplit(target)
    except ValueError as error:
        raise Garbled from error
    if not url.netloc:
        raise Garbled
    return url.netloc.rpartition("@")[2], url.path or "/", url.query


def _decompressed(call: Call) -> Call:
    from faultcap.compression import Undecodable, decompress

    try:
        body = decompress(call.body, call.header("content-encoding"), "body_bytes", "The body")
    except Undecodable:
        return call
    except LimitExceeded:
        return replace(call, truncated=True)
    return replace(call, body=body, as_sent=call.body)
