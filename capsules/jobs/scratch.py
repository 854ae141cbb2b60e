"""Folders for work in progress. They hold payloads in the clear, so none may outlive its process."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

PREFIX = "work-"
UNLOCKED_SECONDS = 5
"""How long a new folder may go without its lock."""
SPOOL_SECONDS = 3600


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=settings.FAULTCAP_SCRATCH))
    with _locked(folder, fcntl.LOCK_SH):
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


def sweep_scratch() -> None:
    """A lock ends with its process, so a folder whose lock is free was left by a crash."""
    for path in settings.FAULTCAP_SCRATCH.iterdir():
        with suppress(BlockingIOError, FileNotFoundError):
            age = time.time() - path.lstat().st_mtime
            if path.name.startswith(PREFIX) and age > UNLOCKED_SECONDS:
                with _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(path)
            elif path.is_file() and age > SPOOL_SECONDS:
                path.unlink()


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
