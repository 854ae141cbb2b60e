"""The supervisor's life: make the folder, isolate, serve the runner until it goes, then clear up."""

import fcntl
import os
import select
import signal
import socket
import sys
from contextlib import suppress

from faultcap.runner.sandbox.supervisor import linux, wire
from faultcap.runner.sandbox.supervisor.children import Children, descendants
from faultcap.runner.sandbox.supervisor.folders import remove_tree

UNISOLATED_GRACE_SECONDS = 1
"""Outside namespaces a killed database leaves its shared memory behind, so it is asked to stop first."""
STOP_SECONDS = 120


class Server:
    """Each public method is a request that the runner can make."""

    def __init__(self) -> None:
        self.children = Children()
        self.received: list[int] = []
        self.to_send: list[int] = []
        self.last_command: dict | None = None
        self.links: list[str] = []

    def start(self, arguments: list[str], env: dict[str, str], cwd: str) -> int:
        return self.children.start(arguments, env, cwd, self.received)

    def terminate(self, pid: int) -> None:
        self.children.terminate(pid)

    def kill(self, pid: int) -> None:
        self.children.kill(pid)

    def kill_all(self) -> None:
        self.children.end_all(grace=0)

    def processes(self, mapping: str) -> list[tuple[int, str, bool]]:
        """Each one's id and program, and whether it has mapped that file."""
        found = []
        for pid in descendants(os.getpid()):
            with suppress(OSError), open(f"/proc/{pid}/maps") as maps:
                found.append((pid, os.readlink(f"/proc/{pid}/exe"), f"{mapping}\n" in maps.read()))
        return found

    def sockets(self, family: int, kind: int, count: int) -> None:
        self.to_send = [socket.socket(family, kind).detach() for _ in range(count)]

    def link(self, path: str, to: str) -> None:
        if os.path.islink(path) and not os.path.exists(path):
            os.unlink(path)
        os.symlink(to, path)
        self.links.append(path)

    def at_end(self, command: dict | None) -> None:
        self.last_command = command


def serve(channel: socket.socket, grace: float) -> None:
    server = Server()
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    try:
        wire.send(channel, {"value": os.geteuid()})
        while True:
            readable, _, _ = select.select([channel, woken], [], [])
            if woken in readable:
                woken.recv(4096)
                server.children.reap()
            if channel in readable:
                _answer(server, channel)
    except (EOFError, ConnectionError):
        pass
    finally:
        _finish(server, grace)
        signal.set_wakeup_fd(-1)


def _answer(server: Server, channel: socket.socket) -> None:
    request, server.received = wire.receive(channel)
    server.to_send = []
    try:
        answer = {"value": getattr(server, request.pop("do"))(**request)}
    except (OSError, ValueError) as error:
        answer = _failure(error)
    wire.send(channel, answer, server.to_send)
    for descriptor in (*server.received, *server.to_send):
        os.close(descriptor)


def _failure(error: Exception) -> dict:
    return {"error": (getattr(error, "errno", None), getattr(error, "strerror", None) or str(error))}


def _finish(server: Server, grace: float) -> None:
    if server.last_command:
        with suppress(OSError):
            server.received = [os.open(os.devnull, os.O_RDWR)] * 4
            server.children.wait(server.start(**server.last_command), STOP_SECONDS)
    server.children.end_all(grace)
    for path in server.links:
        with suppress(OSError):
            os.unlink(path)


def _serve_isolated(channel: socket.socket, folder: str, view: dict) -> None:
    linux.enter_namespaces()
    if pid := os.fork():
        # This half keeps the host's view of the files, so that it can remove the folder afterwards.
        os.waitpid(pid, 0)
        return
    try:
        linux.open_network()
        linux.arrange_files(folder, **view)
        serve(channel, grace=0)
    except OSError as error:
        wire.send(channel, _failure(error))
    finally:
        os._exit(0)


def _serve_unisolated(channel: socket.socket, leave_root: bool) -> None:
    if sys.platform == "linux":
        with suppress(OSError):
            linux.adopt_orphans()
            if leave_root and os.geteuid() == 0:
                linux.leave_root()
    serve(channel, UNISOLATED_GRACE_SECONDS)


def main() -> None:
    # A service manager signals the runner and this process together. The runner's going is the only cue to stop.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    channel = socket.socket(fileno=0)
    plan, _ = wire.receive(channel)
    folder = plan["folder"]
    try:
        os.mkdir(folder, 0o700)
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
        if plan["view"]:
            _serve_isolated(channel, folder, plan["view"])
        else:
            _serve_unisolated(channel, plan["leave_root"])
    except OSError as error:
        wire.send(channel, _failure(error))
    finally:
        remove_tree(folder)
    os._exit(0)
