"""A workspace's ports, the runner's way to them, and relays for clients that cannot be told where to connect."""

import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from ipaddress import IPv4Address

from faultcap.runner.sandbox.supervisor.client import Supervisor

HOST = "127.0.0.1"
PORTS = range(21000, 32000)
"""Below the ports that systems give to outgoing connections, one of which could else take a port before its owner."""
CLAIM_OFFSET = -11000
RETRY_SECONDS = 0.05
HTTPS_PORT = 443
CONNECT_SECONDS = 30


class Network:
    """Gives each name a port of its own. A name in `pinned` gets that port, once no other workspace holds it."""

    def __init__(
        self, supervisor: Supervisor, names: Iterable[str], pinned: Mapping[str, int], check_alive: Callable[[], None]
    ) -> None:
        self._supervisor = supervisor
        self._claims: list[socket.socket] = []
        self.ports: dict[str, int] = {}
        try:
            for name, port in sorted(pinned.items(), key=lambda item: item[1]):
                while not self._claim(name, port):
                    check_alive()
                    time.sleep(RETRY_SECONDS)
            for name in names:
                while name not in self.ports and not self._claim(name, secrets.choice(PORTS)):
                    check_alive()
        except BaseException:
            self.close()
            raise

    def listen(self, port: int, address: str = HOST) -> socket.socket:
        listener = self._supervisor.tcp_socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        listener.listen(socket.SOMAXCONN)
        return listener

    def connect(self, port: int, timeout: float) -> socket.socket:
        connection = self._supervisor.tcp_socket()
        try:
            connection.settimeout(timeout)
            connection.connect((HOST, port))
        except OSError:
            connection.close()
            raise
        return connection

    @contextmanager
    def way_in(self, port: int, timeout: float) -> Iterator[int]:
        """A port of the host that leads to one of the workspace, for a library that cannot be handed a socket."""
        if not self._supervisor.isolated:
            yield port
            return
        listener = socket.create_server((HOST, 0))
        with relaying(listener, lambda: self.connect(port, timeout)):
            yield listener.getsockname()[1]

    def standing_in(self, address: str, gateway_port: int) -> AbstractContextManager[None]:
        """Take HTTPS at a declared host's address, for a program that ignores the proxy variables."""
        return relaying(self.listen(HTTPS_PORT, address), lambda: self.connect(gateway_port, CONNECT_SECONDS))

    def close(self) -> None:
        for claim in self._claims:
            claim.close()

    def _claim(self, name: str, port: int) -> bool:
        if port in self.ports.values() or not (self._supervisor.isolated or self._claim_on_host(port)):
            return False
        self.ports[name] = port
        return True

    def _claim_on_host(self, port: int) -> bool:
        # The port must stay free for the target to bind. So a UDP twin marks it as taken, for every Faultcap here.
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((HOST, port + CLAIM_OFFSET))
            socket.create_server((HOST, port)).close()
        except OSError:
            claim.close()
            return False
        self._claims.append(claim)
        return True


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
