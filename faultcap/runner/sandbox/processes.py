"""One command that a supervisor runs, and what it writes."""

import codecs
import os
import select
import shlex
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from faultcap.limits import limit, setting
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.recorder import Recorder
from faultcap.runner.sandbox.programs import require_program
from faultcap.runner.sandbox.supervisor.client import Supervisor
from faultcap.spec.journal import Logged

CHUNK_BYTES = 1 << 16
CHUNKS_AT_ONCE = 16
FLOOD_PAUSE_SECONDS = 0.005
TAIL_BYTES = 2000
TAIL_LINES = 15
CHECK_SECONDS = 0.05


class Output:
    """The latest bytes from one pipe. The start is dropped once there are more than `room`."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.data = bytearray()
        self.written = 0
        self.open = True
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)

    @property
    def overflowed(self) -> bool:
        return self.written > self.room

    def drain(self) -> None:
        with suppress(BlockingIOError):
            for _ in range(CHUNKS_AT_ONCE if self.open else 0):
                chunk = os.read(self.reader, CHUNK_BYTES)
                if not chunk:
                    self.open = False
                    break
                self.data += chunk
                self.written += len(chunk)
        del self.data[: -self.room]


class Process:
    """Starts at once. With `keep_stdout`, standard output is kept apart from the log, as the command's result."""

    def __init__(
        self,
        supervisor: Supervisor,
        arguments: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        *,
        stdin: bytes = b"",
        keep_stdout: bool = False,
    ) -> None:
        program = require_program(arguments[0], env.get("PATH"), cwd)
        self.title = shlex.join([Path(arguments[0]).name, *arguments[1:]])[:120]
        self._supervisor = supervisor
        self._changed = threading.Condition()
        self._status = Output(16)
        self._log = Output(limit("log_bytes"))
        self._stdout = Output(limit("body_bytes")) if keep_stdout else self._log
        self._outputs = list(dict.fromkeys([self._status, self._log, self._stdout]))
        with ExitStack() as cleanup:
            cleanup.callback(threading.Thread(target=self._pump, daemon=True).start)
            for output in self._outputs:
                cleanup.callback(os.close, output.writer)
            source = cleanup.enter_context(tempfile.TemporaryFile(dir=supervisor.folder))
            source.write(stdin)
            source.seek(0)
            descriptors = [source.fileno(), self._stdout.writer, self._log.writer, self._status.writer]
            try:
                self._pid = supervisor.ask(
                    "start", descriptors, arguments=[program, *arguments[1:]], env=dict(env), cwd=str(cwd)
                )
            except OSError as error:
                raise WorkspaceError(f"`{self.title}` could not be started: {error.strerror or error}.") from None

    @property
    def code(self) -> int | None:
        """None while it runs; minus the signal's number if one ended it."""
        with self._changed:
            self._status.drain()
            return None if self._status.open else int(self._status.data or -9)

    def wait_for_code(self, timeout: float) -> int | None:
        with self._changed:
            self._changed.wait_for(lambda: not self._status.open, timeout)
        return self.code

    def log_from(self, offset: int) -> tuple[bytes, int]:
        """What is left of the log after its first `offset` bytes, and how many bytes were ever written."""
        with self._changed:
            self._log.drain()
            dropped = self._log.written - len(self._log.data)
            return bytes(self._log.data[max(offset - dropped, 0) :]), self._log.written

    def explain(self, what_happened: str) -> str:
        """A message that ends with the tail of the log."""
        tail = self.log_from(0)[0][-TAIL_BYTES:].decode(errors="replace").strip().splitlines()[-TAIL_LINES:]
        return f"{what_happened} " + ("\n".join(["Its log ends:", *tail]) if tail else "It logged nothing.")

    def finish(self, timeout: float, check_alive: Callable[[], None]) -> int:
        """Wait for a command that should end by itself."""
        deadline = time.monotonic() + timeout
        try:
            while (code := self.code) is None:
                check_alive()
                if time.monotonic() > deadline:
                    raise WorkspaceError(self.explain(f"`{self.title}` did not finish within {timeout:g} s."))
                self._require_room()
                self.wait_for_code(CHECK_SECONDS)
        except BaseException:
            self.kill()
            raise
        check_alive()
        return code

    def result(self, timeout: float, check_alive: Callable[[], None]) -> bytes:
        """What a command printed, once it has succeeded."""
        if code := self.finish(timeout, check_alive):
            raise WorkspaceError(self.explain(f"`{self.title}` ended with exit code {code}."))
        with self._changed:
            self._stdout.drain()
        self._require_room()
        return bytes(self._stdout.data)

    def terminate(self) -> None:
        with suppress(OSError):
            self._supervisor.ask("terminate", pid=self._pid)

    def kill(self) -> None:
        with suppress(OSError):
            self._supervisor.ask("kill", pid=self._pid)

    def wait_until_gone(self, timeout: float) -> bool:
        """A wrapper such as npm ends before the server under it. The log stays open until the last of them ends."""
        with self._changed:
            return self._changed.wait_for(lambda: not any(output.open for output in self._outputs), timeout)

    def _require_room(self) -> None:
        if self._stdout is not self._log and self._stdout.overflowed:
            raise WorkspaceError(
                f"`{self.title}` printed more than {self._stdout.room} bytes. "
                f"Have it print less, or raise {setting('body_bytes')}."
            )

    def _pump(self) -> None:
        while still_open := [output for output in self._outputs if output.open]:
            poll = select.poll()
            for output in still_open:
                poll.register(output.reader, select.POLLIN)
            poll.poll()
            with self._changed:
                for output in still_open:
                    output.drain()
                self._changed.notify_all()
            if self._log.overflowed:
                # The full pipe then holds back a process that writes without end.
                time.sleep(FLOOD_PAUSE_SECONDS)
        with self._changed:
            self._changed.notify_all()
        for output in self._outputs:
            os.close(output.reader)


class Log:
    """Carries what a process writes into the journal, within a limit."""

    def __init__(self, service: str, process: Process, recorder: Recorder) -> None:
        self._service = service
        self._process = process
        self._recorder = recorder
        self._offset = 0
        self._room = limit("log_bytes")
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def collect(self, cause: int, *, flush: bool = False) -> None:
        """Past the limit only a flush adds anything, so the journal keeps a flood's start and its end."""
        if self._offset >= self._room and not flush:
            return
        data, written = self._process.log_from(self._offset)
        if data:
            truncated = len(data) < written - self._offset
            self._recorder.add(
                Logged(service=self._service, text=self._decoder.decode(data), truncated=truncated), cause
            )
        self._offset = written
