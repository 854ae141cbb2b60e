"""Where a snapshot, a key backup or a receipt may be written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.db import DatabaseError
from django.db.models import Model

from capsules.vault.blobs.storage import durable_file
from faultcap.errors import Refusal
from faultcap.terminal import progress
from projects.errors import as_refusal, is_disk_full


def require_free(path: Path) -> None:
    if path.exists():
        raise Refusal(f"{path} exists, and is not written over. Name a new file.", code="file_exists")


def add_to_catalog(row: Model) -> None:
    """The file is whole, and is needed most when the store's disk is too full to list it."""
    try:
        row.save(force_insert=True)
    except DatabaseError as error:
        if not is_disk_full(error):
            raise
        progress("The store's disk is full, so this file is not in its catalog. It restores by its path.")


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
