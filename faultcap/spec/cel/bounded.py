"""Hands untrusted expressions to `matcher` processes, which die if one takes too much time or memory."""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from faultcap.limits import limit, setting

_idle: list[subprocess.Popen[bytes]] = []


class Failed(Exception):
    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def call(job: str, *arguments: Any) -> Any:
    seconds = limit("expression_seconds")
    try:
        question = pickle.dumps((seconds, job, arguments))
    except RecursionError:
        raise Failed("limit", "it reads JSON that nests too deeply") from None
    process = _take()
    assert process.stdin
    assert process.stdout
    try:
        process.stdin.write(question)
        process.stdin.flush()
        error, value = pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        _end(process)
        too_costly = f"it needs too much memory, or more than {seconds} s ({setting('expression_seconds')})"
        raise Failed("limit", too_costly) from None
    except BaseException:
        _end(process)
        raise
    _idle.append(process)
    if error:
        raise Failed(error, value)
    return value


def _take() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            _end(process)
        return process
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("matcher.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


@atexit.register
def _end_idle() -> None:
    while _idle:
        _end(_idle.pop())


os.register_at_fork(after_in_child=_idle.clear)
