"""Bringing the tables of an earlier version's snapshot or key backup up to today's.

They are loaded as they were into a scratch database and migrated there, so a migration that fails changes nothing.
"""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model
from django.db.utils import ConnectionHandler

from capsules.lifecycle.backups import archive
from capsules.vault.blobs.storage import spool
from projects import migrating


@contextmanager
def upgraded(reader: archive.Reader, alias: str, models: Iterable[type[Model]]) -> Iterator[None]:
    """While this lasts, the reader gives the rows of `models` as today's migrations leave them."""
    version = reader.header.migrations
    if version == migrating.latest():
        yield
        return
    with spool() as file, zipfile.ZipFile(file, "w") as tables:
        with _scratch_database(alias) as database:
            migrating.migrate(database, version)
            then = migrating.models_at(version, alias)
            with transaction.atomic(using=alias):
                reader.load(database, [model for model in then if archive.table_name(model) in reader.header.members])
            migrating.migrate(database)
            for model in models:
                with tables.open(archive.table_name(model), "w", force_zip64=True) as table:
                    table.writelines(archive.table_lines(model))
        reader.tables = tables
        yield


@contextmanager
def _scratch_database(alias: str) -> Iterator[BaseDatabaseWrapper]:
    """It takes the real one's place in this thread, since a data migration reaches its database by alias."""
    # With an empty path, SQLite uses a file that has no name, so a crash leaves no keys behind.
    nameless = {"ENGINE": "django.db.backends.sqlite3", "NAME": "file:"}
    real, scratch = connections[alias], ConnectionHandler({"default": {}, alias: nameless})[alias]
    connections[alias] = scratch
    try:
        yield scratch
    finally:
        connections[alias] = real
        scratch.close()
