"""Where the runner keeps things, and the locks on them."""

import fcntl
import glob
import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from faultcap.errors import Refusal
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.supervisor.folders import remove_tree

WORKSPACE_PREFIX = "ws-"
LOCK_POLL_SECONDS = 0.05
UNCLAIMED_SECONDS = 60
"""A supervisor locks its folder just after making it."""


def store_home() -> Path:
    return Path(os.environ.get("FAULTCAP_HOME") or "~/.faultcap").expanduser().resolve()


def default_cache() -> Path:
    if chosen := os.environ.get("FAULTCAP_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "faultcap"


def default_scratch() -> Path:
    folder = Path(tempfile.gettempdir()) / f"faultcap-{os.geteuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.geteuid():
        raise Refusal(f"{folder} belongs to another user. Remove it, or set TMPDIR to a folder of your own.")
    return folder


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"Faultcap cannot make its folder {path}: {error.strerror}.", code="unusable_folder") from None
    return path.resolve()


def new_workspace_folder(scratch: Path) -> Path:
    return scratch / f"{WORKSPACE_PREFIX}{secrets.token_hex(6)}"


def sweep(scratch: Path) -> None:
    """Remove the workspaces that lost their supervisor, as in a power cut. One in use is left alone."""
    for folder in scratch.glob(f"{WORKSPACE_PREFIX}*"):
        with suppress(OSError):
            if folder.is_symlink():
                if not folder.exists():
                    folder.unlink()
            elif folder.stat().st_mtime < time.time() - UNCLAIMED_SECONDS:
                with _opened(folder, os.O_RDONLY) as descriptor:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_tree(str(folder))


@contextmanager
def locked(path: Path, check_alive: Callable[[], None]) -> Iterator[None]:
    """Keeps out other threads and processes. The lock goes with its holder, however that ends."""
    with _opened(path, os.O_RDWR | os.O_CREAT) as descriptor:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            check_alive()
            time.sleep(LOCK_POLL_SECONDS)
        yield


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def matching(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, this takes any pattern that a person may write, such as "." or an absolute one."""
    return [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)]  # noqa: PTH207


def make_room(folder: Path, name: str) -> Path:
    """Clear the place of a file that is about to be written, without following a link out of the folder."""
    path = folder / name
    if not path.parent.resolve().is_relative_to(folder) or path.name == "..":
        raise WorkspaceError(f"{name} lies outside the workspace. Give a path inside it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path
