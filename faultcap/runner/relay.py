"""Joins connections for the two kinds of client that cannot be told where to connect."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address

CHUNK_BYTES = 1 << 16
FIRST_STAND_IN = IPv4Address("127.0.2.1")


def stand_in_addresses(hosts: Iterable[str]) -> dict[str, str]:
    """The address that each of a target's `hosts` has inside its network. A pattern or a port needs the proxy."""
    names = dict.fromkeys(host.lower() for host in hosts if "*" not in host and ":" not in host)
    return {host: str(FIRST_STAND_IN + index) for index, host in enumerate(names)}


@contextmanager
def relaying(listener: socket.socket, onward: Callable[[], socket.socket]) -> Iterator[None]:
    """Join each connection that arrives to one that `onward` makes. Closes the listener at the end."""

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=_join, args=(listener.accept()[0], onward), daemon=True).start()

    thread = threading.Thread(target=accept, daemon=True)
    with listener:
        thread.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)  # On Linux, where namespaces are, this ends a waiting `accept`.
            thread.join()


def _join(near: socket.socket, onward: Callable[[], socket.socket]) -> None:
    with suppress(OSError), near, onward() as far:
        for each in (near, far):
            each.settimeout(None)
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sending = threading.Thread(target=_copy, args=(near, far), daemon=True)
        sending.start()
        _copy(far, near)
        sending.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(CHUNK_BYTES):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
