"""Where a snapshot, a key backup or a receipt may be written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from capsules.vault.storage import durable_file
from faultcap.errors import Refusal
from projects.errors import as_refusal


def require_free(path: Path) -> None:
    if path.exists():
        raise Refusal(f"{path} exists, and is not written over. Name a new file.", code="file_exists")


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    try:
        require_free(path)
        with durable_file(path) as file:
            yield file
    except OSError as error:
        unwritable = Refusal(f"{path} cannot be written: {error.strerror}.", code="cannot_write")
        unwritable.status = (as_refusal(error) or unwritable).status
        raise unwritable from error
