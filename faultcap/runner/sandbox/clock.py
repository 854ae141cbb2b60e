"""A workspace's own wall clock, and the check that its processes follow it."""

import hashlib
import mmap
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.folders import private_folder
from faultcap.runner.sandbox.programs import find_program
from faultcap.runner.sandbox.supervisor.client import Supervisor

SOURCE = Path(__file__).with_name("clock.c")
GO_MARK = b"\xff Go buildinf:"
ELF_INTERPRETER = 3
STARTING_SECONDS = 0.1
"""A process that has just begun has not loaded its libraries yet."""


def clock_library(cache: Path) -> Path:
    """Compiled on first use, since a library must match the machine's own C library."""
    if sys.platform != "linux":
        raise WorkspaceError("A recipe's clock needs Linux.")
    library = private_folder(cache / "clock") / f"{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:16]}.so"
    if library.exists():
        return library
    if not (compiler := find_program("cc") or find_program("gcc")):
        raise WorkspaceError("A recipe's clock needs a C compiler, once. On Debian and Ubuntu: `apt install gcc`.")
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        command = [compiler, "-shared", "-fPIC", "-O2", "-o", f"{folder}/clock.so", str(SOURCE), "-ldl"]
        if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise WorkspaceError(f"The clock's library could not be compiled: {done.stderr.strip()[-300:]}")
        Path(folder, "clock.so").replace(library)
    return library


class Clock:
    def __init__(self, library: Path, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._file = supervisor.folder / "clock"
        self._file.write_bytes(bytes(8))
        # A copy, since the loader takes no path with a space or a colon, and the cache may be hidden.
        (copy := supervisor.folder / "clock.so").write_bytes(library.read_bytes())
        self.env = {"LD_PRELOAD": str(copy), "FAULTCAP_CLOCK": str(self._file)}
        self._shift = 0.0
        self._strays: dict[str, None] = {}

    def now(self) -> datetime:
        return datetime.fromtimestamp(time.time() + self._shift, UTC)

    def set(self, moment: datetime) -> None:
        self.advance(moment.timestamp() - self.now().timestamp())

    def advance(self, seconds: float) -> None:
        self._shift += seconds
        with self._file.open("r+b", buffering=0) as file:
            file.write(struct.pack("q", round(self._shift * 1e9)))

    def note_start(self, program: str) -> None:
        """A command may have ended before its process can be looked at."""
        if _reads_the_kernels_clock(program):
            self._strays[Path(program).name] = None

    def strays(self) -> list[str]:
        """The programs that have run here and do not follow it."""
        if suspects := self._unshifted():
            time.sleep(STARTING_SECONDS)
            self._strays |= dict.fromkeys(name for _, name in suspects & self._unshifted())
        return list(self._strays)

    def _unshifted(self) -> frozenset[tuple[int, str]]:
        # Only the library maps the clock's file, and only if it has found it.
        processes = self._supervisor.ask("processes", mapping=str(self._file))
        return frozenset(
            (pid, Path(program).name)
            for pid, program, maps in processes
            if not maps or _reads_the_kernels_clock(program)
        )


def _reads_the_kernels_clock(program: str) -> bool:
    with suppress(OSError):
        return _is_go_or_static(program, Path(program).stat().st_ctime_ns)
    return False


@lru_cache(maxsize=256)
def _is_go_or_static(program: str, changed: int) -> bool:
    """Go asks the kernel for the time itself, even where it loads the C library. A static program loads none."""
    with suppress(ValueError, struct.error), Path(program).open("rb") as file:
        if file.read(5) != b"\x7fELF\x02":
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start, size, count = struct.unpack_from("=32xQ14xHH", data)
            kinds = {struct.unpack_from("=I", data, start + index * size)[0] for index in range(count)}
            return ELF_INTERPRETER not in kinds or data.find(GO_MARK) >= 0
    return False
