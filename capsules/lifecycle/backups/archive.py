"""The file format of snapshots and key backups: a zip with a signed header that holds every member's SHA-256.

Tables are written row by row, in no database's own format, so that one taken from SQLite loads into PostgreSQL.
"""

import hashlib
import itertools
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Literal
from uuid import UUID

import msgspec
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field, Model

from capsules.vault.blobs.storage import sha256_of
from capsules.vault.keystore import keys
from capsules.vault.lineage import batches
from faultcap import __version__, seam
from faultcap.errors import InvalidFile
from faultcap.limits import MIB
from faultcap.signatures import signature_holds
from projects import migrating

FORMAT = 2
"""Format 1 did not name its migrations."""
HEADER = "manifest.json"
SIGNATURE = "manifest.sig"
LARGEST_HEADER = 256 * MIB
Purpose = Literal["snapshot", "key backup"]


class Header(msgspec.Struct):
    format: int
    purpose: str
    id: UUID
    taken_at: datetime
    version: str
    public_key: str
    log_position: int = 0
    members: dict[str, str] = {}
    migrations: dict[str, str] = msgspec.field(default_factory=lambda: dict(migrating.FIRST_RELEASE))


def columns(model: type[Model]) -> list[Field]:
    return list(model._meta.local_concrete_fields)


@contextmanager
def one_moment(alias: str) -> Iterator[None]:
    """Every read sees the database as it was at the first one, and no writer is held up."""
    database = connections[alias]
    with database.cursor() as cursor:
        cursor.execute("BEGIN" if database.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def table_lines(model: type[Model]) -> Iterator[bytes]:
    names = [column.attname for column in columns(model)]
    rows = model._base_manager.order_by().values_list(*names).iterator(chunk_size=200)
    return (msgspec.json.encode(row) + b"\n" for row in itertools.chain([names], rows))


class Writer:
    def __init__(self, archive: zipfile.ZipFile, purpose: Purpose) -> None:
        self.archive = archive
        self.header = Header(FORMAT, purpose, seam.new_id(), seam.now(), __version__, keys.public_key())
        self.header.migrations = dict(migrating.latest())

    def add(self, name: str, chunks: Iterable[bytes], *, compress: bool = False) -> None:
        member = zipfile.ZipInfo(name)
        member.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        digest = hashlib.sha256()
        with self.archive.open(member, "w", force_zip64=True) as file:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
        self.header.members[name] = digest.hexdigest()

    def add_table(self, model: type[Model]) -> None:
        self.add(table_name(model), table_lines(model), compress=True)


@contextmanager
def writing(file: IO[bytes], purpose: Purpose) -> Iterator[Writer]:
    with zipfile.ZipFile(file, "w") as archive:
        writer = Writer(archive, purpose)
        yield writer
        header = msgspec.json.encode(writer.header)
        archive.writestr(HEADER, header, zipfile.ZIP_DEFLATED)
        archive.writestr(SIGNATURE, keys.sign("archive", header))


class Reader:
    """An archive whose every byte has been checked against its signature. Whose it is, the caller checks."""

    def __init__(self, archive: zipfile.ZipFile, source: str, purpose: Purpose) -> None:
        self.archive = self.tables = archive
        self.source = source
        with archive.open(HEADER) as file, archive.open(SIGNATURE) as signature:
            signed = file.read(LARGEST_HEADER)
            self.header = header = msgspec.json.decode(signed, type=Header)
            if not signature_holds(header.public_key, "archive", signed, signature.read(64)):
                raise self.refusal("it was changed after it was written. Use another copy.")
        if header.purpose != purpose:
            raise self.refusal(f"this is a {header.purpose}, not a {purpose}.")
        if header.format > FORMAT or migrating.unknown(header.migrations):
            raise self.refusal(f"it was written by a newer Faultcap ({header.version}). Upgrade, then restore it.")
        for name, digest in header.members.items():
            with archive.open(name) as file:
                if sha256_of(file) != digest:
                    raise self.refusal(f"{name} in it is damaged. Use another copy.")

    def refusal(self, problem: str) -> InvalidFile:
        return InvalidFile(self.source, f"{problem} Nothing was changed.")

    def names_under(self, folder: str) -> list[str]:
        return [name for name in self.header.members if name.startswith(f"{folder}/")]

    def open(self, name: str) -> IO[bytes]:
        return self.archive.open(name)

    def rows(self, model: type[Model]) -> Iterator[dict[str, Any]]:
        with self.tables.open(table_name(model)) as file:
            names = msgspec.json.decode(file.readline())
            by_name = {column.attname: column for column in columns(model)}
            if by_name.keys() != set(names):
                raise self.refusal(f"its table {model._meta.db_table} is not as its migrations leave it.")
            for line in file:
                values = zip(names, msgspec.json.decode(line), strict=True)
                yield {name: None if value is None else by_name[name].to_python(value) for name, value in values}

    def load(self, database: BaseDatabaseWrapper, models: Iterable[type[Model]]) -> None:
        """Replace the rows of these tables. Plain SQL, so that no default, `auto_now` or signal changes one."""
        quoted = database.ops.quote_name
        with database.cursor() as cursor:
            for model in models:
                fields, table = columns(model), quoted(model._meta.db_table)
                cursor.execute(f"DELETE FROM {table}")
                names = ", ".join(quoted(str(field.column)) for field in fields)
                statement = f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(fields))})"
                for rows in batches(self.rows(model), 200):
                    values = [[each.get_db_prep_save(row[each.attname], database) for each in fields] for row in rows]
                    cursor.executemany(statement, values)


@contextmanager
def reading(file: IO[bytes], source: str, purpose: Purpose) -> Iterator[Reader]:
    if file.read(15) == b"SQLite format 3":
        raise InvalidFile(
            source,
            f"this is a database file, not a {purpose}. Stop Faultcap, put the file in its place in the home folder, "
            "remove the -wal and -shm files beside it, and run `faultcap restore --in-place`.",
        )
    try:
        reader = Reader(zipfile.ZipFile(file), source, purpose)
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, OSError, RuntimeError, zlib.error):
        raise InvalidFile(source, f"this is not a {purpose}, or it is damaged. Nothing was changed.") from None
    with reader.archive:
        yield reader


def opened(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise InvalidFile(str(path), f"it cannot be read: {error.strerror}.") from None


def table_name(model: type[Model]) -> str:
    return f"tables/{model._meta.db_table}.jsonl"
