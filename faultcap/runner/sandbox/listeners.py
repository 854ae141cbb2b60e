"""Accepts connections on named sockets, and gives each a thread."""

import selectors
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress


class Listeners:
    def __init__(self, sockets: Mapping[str, socket.socket], serve: Callable[[str, socket.socket], None]) -> None:
        self._sockets = sockets
        self._serve = serve
        self._stopped, self._stopper = socket.socketpair()
        self._connections: dict[threading.Thread, socket.socket] = {}
        self._acceptor = threading.Thread(target=self._watch, daemon=True)

    def open(self) -> None:
        self._acceptor.start()

    def close(self, within: float) -> bool:
        """Serve what has already been sent, then stop. False if a connection is still being served."""
        self._stopper.close()
        if self._acceptor.ident:
            self._acceptor.join()
        for listener in (self._stopped, *self._sockets.values()):
            listener.close()
        connections = self._connections.copy()
        for connection in connections.values():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)
        deadline = time.monotonic() + within
        for thread in connections:
            thread.join(max(0, deadline - time.monotonic()))
        return not self._connections

    def _watch(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._stopped, selectors.EVENT_READ)
            for name, listener in self._sockets.items():
                listener.setblocking(False)
                selector.register(listener, selectors.EVENT_READ, name)
            while True:
                ready = [key.data for key, _ in selector.select()]
                # A call made just before the target stopped still waits in the backlog, and is an effect.
                for name in self._sockets if None in ready else ready:
                    self._accept(name)
                if None in ready:
                    return

    def _accept(self, name: str) -> None:
        while True:
            try:
                connection, _ = self._sockets[name].accept()
            except BlockingIOError:
                return
            except OSError:
                time.sleep(0.05)  # Out of descriptors: the caller stays in the backlog until some are free.
                return
            thread = threading.Thread(target=self._serve_one, args=(name, connection), daemon=True)
            self._connections[thread] = connection
            thread.start()

    def _serve_one(self, name: str, connection: socket.socket) -> None:
        try:
            with connection:
                self._serve(name, connection)
        finally:
            del self._connections[threading.current_thread()]
