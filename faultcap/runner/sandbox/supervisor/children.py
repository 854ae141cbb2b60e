"""The commands that a supervisor has started, with all that they started in turn."""

import os
import signal
import time
from contextlib import suppress

POLL_SECONDS = 0.002
KILL_SECONDS = 10


class Children:
    def __init__(self) -> None:
        self._running: dict[int, int] = {}
        """For each command, the pipe that its exit code is written to."""
        self._groups: set[int] = set()

    def start(self, arguments: list[str], env: dict[str, str], cwd: str, descriptors: list[int]) -> int:
        *streams, status = descriptors
        os.chdir(cwd)
        pid = os.posix_spawn(
            arguments[0],
            arguments,
            env,
            file_actions=[(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)],
            setsid=True,
            setsigmask=(),
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM, signal.SIGHUP),
        )
        self._running[pid] = os.dup(status)
        self._groups.add(pid)
        return pid

    def reap(self) -> bool:
        """Report the commands that have ended. Returns whether any child is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if pid in self._running:
                with suppress(BrokenPipeError), os.fdopen(self._running.pop(pid), "w") as pipe:
                    pipe.write(str(os.waitstatus_to_exitcode(status)))
                if not _signal(-pid, 0):
                    self._groups.discard(pid)

    def terminate(self, pid: int) -> None:
        if pid in self._groups:
            _signal(-pid, signal.SIGTERM)

    def kill(self, pid: int) -> None:
        """One command and its descendants, even those in sessions of their own, as PostgreSQL's are."""
        if pid in self._groups:
            for each in [-pid, *descendants(pid)]:
                _signal(each, signal.SIGKILL)

    def end_all(self, grace: float) -> None:
        if grace:
            for pid in self._groups:
                _signal(-pid, signal.SIGTERM)
            deadline = time.monotonic() + grace
            while self.reap() and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
        for pid in self._groups:
            _signal(-pid, signal.SIGKILL)
        deadline = time.monotonic() + KILL_SECONDS
        while self.reap() and time.monotonic() < deadline:
            for pid in descendants(os.getpid()):
                _signal(pid, signal.SIGKILL)
            time.sleep(POLL_SECONDS)
        self._groups.clear()

    def wait(self, pid: int, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while self.reap() and pid in self._running and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def _signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def descendants(root: int) -> list[int]:
    """Empty where there is no /proc. Process groups are then all that there is to go by."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as stat:
            _, parent, _, session, *_ = stat.read().rpartition(b")")[2].split()
            if int(name) != root:
                children.setdefault(root if int(session) == root else int(parent), []).append(int(name))
    found = children.pop(root, [])
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found
