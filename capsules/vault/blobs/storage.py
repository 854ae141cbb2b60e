"""Files that are either whole and on disk, or absent."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import IO, cast

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

UNFINISHED = ".unfinished-"


@contextmanager
def durable_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that only its owner can read, and that takes its name once it is safely on disk."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, unfinished = tempfile.mkstemp(prefix=UNFINISHED, dir=path.parent)
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(unfinished).replace(path)
    finally:
        Path(unfinished).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class DurableFiles(FileSystemStorage):
    """Local blobs that behave as S3 objects do: written at once, under exactly the name given."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: File) -> str:
        with durable_file(Path(self.path(name))) as file:
            file.writelines(content.chunks())
        return name


def sha256_of(file: IO[bytes]) -> str:
    file.seek(0)
    return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()


def blobs_under(folder: str) -> Iterator[str]:
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (f"{folder}/{name}" for name in sorted(files))
    for name in sorted(folders):
        yield from blobs_under(f"{folder}/{name}")


def scratch() -> Path:
    folder = Path(settings.FAULTCAP_SCRATCH)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def spool() -> IO[bytes]:
    """A seekable buffer that moves to a nameless scratch file as it grows, so that a crash leaves nothing."""
    return tempfile.SpooledTemporaryFile(max_size=4 * 1024 * 1024, dir=str(scratch()))
