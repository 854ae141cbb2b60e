"""A workspace's ports, and the runner's way to them."""

import secrets
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from faultcap.runner.relay import relaying
from faultcap.runner.supervisor.client import Supervisor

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
