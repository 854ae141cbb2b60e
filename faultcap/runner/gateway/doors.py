"""Accepts connections on the gateway's sockets, and gives each a thread."""

import selectors
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress


class Doors:
    def __init__(self, sockets: Mapping[str, socket.socket], serve: Callable[[str, socket.socket], None]) -> None:
        self._sockets = sockets
        self._serve = serve
        self._bell, self._ringer = socket.socketpair()
        self._visitors: dict[threading.Thread, socket.socket] = {}
        self._doorman = threading.Thread(target=self._watch, name="gateway", daemon=True)

    def open(self) -> None:
        self._doorman.start()

    def close(self, within: float) -> bool:
        """Serve what has already been sent, then stop. False if a connection is still being served."""
        self._ringer.close()
        if self._doorman.ident:
            self._doorman.join()
        for door in (self._bell, *self._sockets.values()):
            door.close()
        visitors = self._visitors.copy()
        for connection in visitors.values():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)
        deadline = time.monotonic() + within
        for thread in visitors:
            thread.join(max(0, deadline - time.monotonic()))
        return not self._visitors

    def _watch(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._bell, selectors.EVENT_READ)
            for name, door in self._sockets.items():
                door.setblocking(False)
                selector.register(door, selectors.EVENT_READ, name)
            while True:
                ready = [key.data for key, _ in selector.select()]
                # A call made just before the target stopped still waits in the backlog, and is an effect.
                for name in self._sockets if None in ready else ready:
                    self._admit(name)
                if None in ready:
                    return

    def _admit(self, name: str) -> None:
        while True:
            try:
                connection, _ = self._sockets[name].accept()
            except BlockingIOError:
                return
            except OSError:
                time.sleep(0.05)  # Out of descriptors: the caller stays in the backlog until some are free.
                return
            thread = threading.Thread(target=self._visit, args=(name, connection), name="gateway call", daemon=True)
            self._visitors[thread] = connection
            thread.start()

    def _visit(self, name: str, connection: socket.socket) -> None:
        try:
            with connection:
                self._serve(name, connection)
        finally:
            del self._visitors[threading.current_thread()]
