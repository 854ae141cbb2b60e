"""The runner's end of a supervisor."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import faultcap
from faultcap.runner.sandbox.supervisor import wire

ENTRY = "import sys; sys.path.append(sys.argv[1]); from faultcap.runner.sandbox.supervisor.main import main; main()"
SOCKETS_AT_ONCE = 16


class View(NamedTuple):
    """What commands see from inside namespaces."""

    hidden: Sequence[Path] = ()
    shown: Sequence[Path] = ()
    """Folders that stay visible, though they lie under a hidden one."""
    hosts: Mapping[str, str] = {}
    """The names that resolve, with their addresses."""


class Supervisor:
    """Makes `folder`, which is removed with every process on `close`, or when this process ends in any way.

    Given a `view`, it works inside namespaces. Everything here raises OSError.
    """

    def __init__(self, folder: Path, view: View | None = None, *, leave_root: bool = False) -> None:
        self.folder = folder
        self.isolated = view is not None
        self._lock = threading.RLock()
        self._spare: list[socket.socket] = []
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", ENTRY, Path(faultcap.__file__).parent.parent],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                env={key: value for key, value in os.environ.items() if key.startswith(("LD_", "DYLD_"))},
                start_new_session=True,
            )
        plan = {"folder": str(folder), "view": view and _arrangement(folder, view), "leave_root": leave_root}
        try:
            user = self._exchange(plan)[0]
        except BaseException:
            self.close()
            raise
        self.other_user: int | None = None if self.isolated or user == os.geteuid() else user
        """Who the commands run as, if the files that this process writes are not theirs."""

    def ask(self, request: str, descriptors: list[int] | None = None, **arguments: Any) -> Any:
        return self._exchange({"do": request, **arguments}, descriptors)[0]

    def tcp_socket(self) -> socket.socket:
        """An unconnected socket in the workspace's network. It stays there, whichever process uses it."""
        if not self.isolated:
            return socket.socket()
        with self._lock:
            if not self._spare:
                self._spare = self.sockets(socket.AF_INET, socket.SOCK_STREAM, SOCKETS_AT_ONCE)
            return self._spare.pop()

    def sockets(self, family: int, kind: int, count: int) -> list[socket.socket]:
        _, made = self._exchange({"do": "sockets", "family": int(family), "kind": int(kind), "count": count})
        return [socket.socket(family, kind, 0, descriptor) for descriptor in made]

    def abandon(self) -> None:
        """Have everything ended now, without waiting. Safe from any thread."""
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.abandon()
        self._process.wait()
        with self._lock:
            for each in (self._channel, *self._spare):
                each.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(self, request: dict[str, Any], descriptors: list[int] | None = None) -> tuple[Any, list[int]]:
        with self._lock:
            try:
                wire.send(self._channel, request, descriptors)
                answer, received = wire.receive(self._channel)
            except EOFError:
                raise ConnectionAbortedError("the workspace has closed") from None
            except KeyboardInterrupt:
                # The answer is still to come, and would be taken for that of the next request.
                self.abandon()
                raise
        if "error" in answer:
            raise OSError(*answer["error"])
        return answer["value"], received


def _arrangement(folder: Path, view: View) -> dict[str, Any]:
    # The machine's own name resolves, so that looking it up is no call to the outside.
    hosts = {"localhost": "127.0.0.1", socket.gethostname(): "127.0.0.1", **view.hosts}
    return {
        # The folder's parent holds the other workspaces.
        "hidden": [str(path.resolve()) for path in (folder.parent, *view.hidden)],
        "shown": [str(path.resolve()) for path in (folder, *view.shown)],
        "replaced": {
            "/etc/hosts": "".join(f"{address} {name}\n" for name, address in hosts.items()),
            "/etc/resolv.conf": "nameserver 127.0.0.1\n",
        },
    }
