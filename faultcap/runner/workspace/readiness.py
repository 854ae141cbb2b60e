"""Waiting until a process is ready, with no more traffic than its `ready` asks for."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.network import HOST, Network
from faultcap.runner.sandbox.processes import Process
from faultcap.spec.common import seconds
from faultcap.spec.target import Ready

POLL_SECONDS = 0.005
AFTER_REFUSAL_SECONDS = 0.05
ANSWER_SECONDS = 10
MOST_HEADERS = 100
MOST_BYTES = 1 << 20
STATUS_LINE = re.compile(rb"HTTP/\d\.\d (\d{3})")


class Readiness:
    """`port` is None for a process that has none, such as a worker."""

    def __init__(self, ready: Ready, process: Process, network: Network, port: int | None, workspace: Path) -> None:
        self._ready = ready
        self._process = process
        self._network = network
        self._port = port
        self._workspace = workspace

    def wait(self, who: str, check_alive: Callable[[], None], *, may_detach: bool = False) -> None:
        deadline = time.monotonic() + seconds(self._ready.within)
        while obstacle := self._obstacle(deadline):
            check_alive()
            code = self._process.code
            if code is not None and (code or not may_detach):
                raise WorkspaceError(self._process.explain(f"{who} ended with exit code {code} before it was ready."))
            if time.monotonic() > deadline:
                raise WorkspaceError(
                    self._process.explain(f"{who} was not ready within {self._ready.within}: {obstacle}.")
                )
            time.sleep(POLL_SECONDS)

    def _obstacle(self, deadline: float) -> str | None:
        if self._ready.log and self._ready.log.encode() not in self._process.log_from(0)[0]:
            return f"it has not logged {self._ready.log!r}"
        if self._port is None or (self._ready.log and not self._ready.path):
            return None
        timeout = min(max(deadline - time.monotonic(), AFTER_REFUSAL_SECONDS), ANSWER_SECONDS)
        try:
            connection = self._network.connect(self._port, timeout)
        except OSError:
            return f"nothing listens on its port, {HOST}:{self._port}"
        with connection:
            if not self._ready.path:
                return "PostgreSQL is still starting" if self._postgres_is_starting() else None
            path = quote(self._ready.path, safe="/?&=%:@+,;")
            status = None
            with suppress(OSError), connection.makefile("rb") as answer:
                connection.sendall(
                    f"GET {path} HTTP/1.1\r\nHost: {HOST}:{self._port}\r\nConnection: close\r\n\r\n".encode()
                )
                status = STATUS_LINE.match(answer.readline(200))
                _read_the_rest(answer)
        if status and int(status[1]) < 500:
            return None
        time.sleep(AFTER_REFUSAL_SECONDS)
        return f"GET {path} answers {int(status[1])}" if status else f"GET {path} gets no HTTP answer"

    def _postgres_is_starting(self) -> bool:
        """PostgreSQL opens its port before it takes queries. This file is how its own pg_ctl tells the two apart."""
        for path in (*self._workspace.glob("*/postmaster.pid"), *self._workspace.glob("*/*/postmaster.pid")):
            with suppress(OSError):
                lines = [line.strip() for line in path.read_text().splitlines()]
                if lines[3:4] == [str(self._port)]:
                    return lines[7:8] not in (["ready"], ["standby"])
        return False


def _read_the_rest(answer: BinaryIO) -> None:
    """Hanging up on a server in mid-answer would put an error in its log."""
    length = 0
    for _header in range(MOST_HEADERS):
        name, _, value = answer.readline(MOST_BYTES).partition(b":")
        if not value:
            break
        if name.lower() == b"content-length" and value.strip().isdigit():
            length = int(value)
    answer.read(min(length, MOST_BYTES))
