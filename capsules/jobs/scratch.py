"""Folders for work in progress. They hold payloads in the clear, so none may outlive the work."""

import fcntl
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.conf import settings

from faultcap.runner.sandbox import folders
from faultcap.runner.sandbox.supervisor.folders import remove_tree

PREFIX = "work-"
SPOOL_SECONDS = 3600


@contextmanager
def scratch_folder(name: str = "", fill: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Callers that give one `name` share a folder: the first fills it, and the last removes it."""
    folder = settings.FAULTCAP_SCRATCH / f"{PREFIX}{name or secrets.token_hex(8)}"
    try:
        with ExitStack() as in_use:
            with _turn():
                _remove_if_unused(folder)
                is_first = not folder.exists()
                folder.mkdir(mode=0o700, exist_ok=True)
                if is_first and fill:
                    fill(folder)
                in_use.enter_context(_locked(folder, fcntl.LOCK_SH))
            yield folder
    finally:
        with _turn():
            _remove_if_unused(folder)


def sweep_scratch() -> None:
    """Remove what a crash left behind."""
    folders.sweep(settings.FAULTCAP_SCRATCH)
    with _turn():
        for path in settings.FAULTCAP_SCRATCH.iterdir():
            with suppress(FileNotFoundError):
                if path.name.startswith(PREFIX):
                    _remove_if_unused(path)
                elif path.is_file() and path.stat().st_mtime < time.time() - SPOOL_SECONDS:
                    path.unlink()


def _remove_if_unused(folder: Path) -> None:
    """A lock ends with its process, however that ends."""
    with suppress(BlockingIOError, FileNotFoundError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        remove_tree(str(folder))


@contextmanager
def _turn() -> Iterator[None]:
    with _locked(settings.FAULTCAP_SCRATCH, fcntl.LOCK_EX):
        yield


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
