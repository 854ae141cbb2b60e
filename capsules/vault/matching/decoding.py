"""Every way in which a payload can be read as text: unescaped, unpacked, and row by row for a SQLite database."""

import base64
import bz2
import gzip
import html
import io
import lzma
import re
import shutil
import sqlite3
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import zstandard

from capsules.vault.blobs.storage import scratch, spool
from faultcap.errors import LimitExceeded
from faultcap.limits import MIB, limit, setting

WINDOW = 2 * MIB
LONGEST_UNBROKEN = 24 * MIB
OVERLAP = 1024
DEEPEST = 8
ESCAPE_ROUNDS = 4
SQLITE = b"SQLite format 3\0"
ZIP = b"PK\3\4"
DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True, closefd=False
    ),
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
PACKED = (SQLITE, ZIP, *DECOMPRESSORS)
DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    RuntimeError,
    sqlite3.DatabaseError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstandard.ZstdError,
)
BASE64 = re.compile(r"[A-Za-z0-9+/_-]{12,}")
BACKSLASHED = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([nrtbf])|([\\\"'/]))")
FORM_SPACE = re.compile(r"\+(?=[\w.-]{1,64}%40)")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
BREAK = re.compile(rb'[ "\n\0]')


class Passage(NamedTuple):
    text: str
    bounded: bool = True
    """False for binary data, in which one value can run straight into the next."""
    rows: bool = False


def passages(file: IO[bytes]) -> Iterator[Passage]:
    """Read a seekable file. One that unpacks to more than the archive limit is refused."""
    return _Reader().file(file, 0)


class _Reader:
    def __init__(self) -> None:
        self.unpacked = 0

    def file(self, file: IO[bytes], depth: int) -> Iterator[Passage]:
        head = file.read(512)
        file.seek(0)
        is_tar = head[257:262] == b"ustar"
        if is_tar or head.startswith(PACKED):
            if depth > DEEPEST:
                raise LimitExceeded(f"This holds archives more than {DEEPEST} deep, so it cannot be searched.")
            # What only looks packed, or is cut short, is still searched below as the bytes that it is.
            with suppress(*DAMAGE):
                yield from self._tar(file, depth + 1) if is_tar else self._packed(head, file, depth + 1)
                if not head.startswith(SQLITE):
                    return
            file.seek(0)
        for window in _windows(file):
            if CONTROL.search(window):
                # Dropping NULs also reads UTF-16.
                yield from self.text(Passage(window.replace(b"\0", b"").decode(errors="replace"), False), depth)
            else:
                yield from self.text(Passage(window.decode(errors="replace")), depth)

    def text(self, passage: Passage, depth: int) -> Iterator[Passage]:
        encoded: set[str] = set()
        for reading in _unescaped(passage.text):
            yield passage._replace(text=reading)
            encoded.update(BASE64.findall(reading))
        if depth >= DEEPEST:
            return
        texts, binaries = [], []
        for run in encoded:
            # Ids and names are made of the same signs, but base64 of this length has both capitals and small letters.
            if run.islower() or run.isupper() or run.isdecimal():
                continue
            data = base64.urlsafe_b64decode(run[: len(run) - (len(run) % 4 == 1)] + "==")
            if data.startswith(PACKED) or data[257:262] == b"ustar":
                yield from self.file(io.BytesIO(data), depth + 1)
            elif CONTROL.search(data):
                binaries.append(data)
            else:
                texts.append(data)
        for group in filter(None, (texts, binaries)):
            yield from self.file(io.BytesIO(b"\n".join([b"", *group])), depth + 1)

    def _packed(self, head: bytes, file: IO[bytes], depth: int) -> Iterator[Passage]:
        if head.startswith(SQLITE):
            yield from self._database(file, depth)
        elif head.startswith(ZIP):
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    yield from self.text(Passage(member.filename), depth)
                    yield from self._member(archive.open(member), depth)
        else:
            opener = next(opener for magic, opener in DECOMPRESSORS.items() if head.startswith(magic))
            yield from self._member(opener(file), depth)

    def _tar(self, file: IO[bytes], depth: int) -> Iterator[Passage]:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for member in archive:
                yield from self.text(Passage(f"{member.name}\n{member.linkname}"), depth)
                if member.isfile() and (content := archive.extractfile(member)):
                    yield from self.file(content, depth)

    def _member(self, source: IO[bytes], depth: int) -> Iterator[Passage]:
        with spool() as copy:
            damage = None
            try:
                while chunk := source.read(64 * 1024):
                    self._count(len(chunk))
                    copy.write(chunk)
            except (*DAMAGE, OSError) as error:
                if getattr(error, "errno", None):
                    raise
                damage = error
            copy.seek(0)
            yield from self.file(copy, depth)
            if damage:
                raise EOFError from damage

    def _count(self, size: int) -> None:
        self.unpacked += size
        if self.unpacked > limit("archive_bytes"):
            raise LimitExceeded(f"This unpacks to more than {setting('archive_bytes')}, so it cannot be searched.")

    def _database(self, file: IO[bytes], depth: int) -> Iterator[Passage]:
        with tempfile.NamedTemporaryFile(dir=scratch(), prefix="search-") as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            with closing(sqlite3.connect(f"file:{copy.name}?immutable=1", uri=True)) as database:
                database.text_factory = lambda data: data.decode(errors="replace")
                for (table,) in database.execute("SELECT name FROM sqlite_master WHERE rootpage AND type = 'table'"):
                    yield from self._table(database, table, depth)

    def _table(self, database: sqlite3.Connection, table: str, depth: int) -> Iterator[Passage]:
        cursor = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
        names = [f"{table.removesuffix('s')}_id" if name == "id" else name for name, *_ in cursor.description]
        while rows := cursor.fetchmany(200):
            cells = [cell for row in rows for cell in zip(names, row, strict=True)]
            lines = (f"{name}: {value}" for name, value in cells if not isinstance(value, bytes))
            yield from self.text(Passage("\n".join(lines), rows=True), depth)
            for _, value in cells:
                if isinstance(value, bytes):
                    yield from self.file(io.BytesIO(value), depth)


def _windows(file: IO[bytes]) -> Iterator[bytes]:
    """Overlapping portions, cut between values so that none is split or made to look shorter."""
    held = b""
    while chunk := file.read(WINDOW):
        held += chunk
        if len(chunk) < WINDOW:
            break
        cut = max(held.rfind(mark) for mark in (b" ", b'"', b"\n", b"\0"))
        if cut < 2 * OVERLAP:
            if len(held) < LONGEST_UNBROKEN:
                continue
            cut = len(held)
        yield held[:cut]
        overlap = BREAK.search(held, cut - OVERLAP)
        held = held[overlap.start() if overlap else cut - OVERLAP :]
    yield held


def _unescaped(text: str) -> Iterator[str]:
    """The text, and what each round of undoing percent, backslash and HTML escapes makes of it."""
    yield text
    for _ in range(ESCAPE_ROUNDS):
        if "%40" in text and (spaced := FORM_SPACE.sub(" ", text)) != text:
            yield unquote(spaced)
        plainer = html.unescape(unquote(BACKSLASHED.sub(_unbackslashed, text)))
        if plainer == text:
            return
        yield (text := plainer)


def _unbackslashed(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else escape[4] or "\n"
