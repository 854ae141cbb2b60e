"""Making deleted keys leave the database's files, and giving disk space back."""

import time

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import F, Model

from capsules.vault.errors import Incomplete
from capsules.vault.models import KEYS, DataKey, Edge, KeyStoreHead, Sealed, Term

PATIENCE_SECONDS = 60
PAGES_AT_ONCE = 2000


def scrub_keys() -> None:
    """Deleting a row leaves copies of it in SQLite's free space and WAL, even with `secure_delete`."""
    applied = KeyStoreHead.objects.values_list("applied", flat=True).get()
    database = connections[KEYS]
    if database.vendor == "sqlite":
        _execute(database, "VACUUM")
        if not _empty_wal(database, PATIENCE_SECONDS):
            raise Incomplete(
                "Another program is holding the key store open, so destroyed keys may still be in its WAL file. "
                "Close that program and try again.",
                code="key_store_busy",
            )
    else:
        _vacuum(DataKey, Term, KeyStoreHead)
    KeyStoreHead.objects.filter(scrubbed__lt=applied).update(scrubbed=applied)


def scrub_keys_if_due() -> None:
    if KeyStoreHead.objects.filter(scrubbed__lt=F("applied")).exists():
        scrub_keys()


def reclaim_space() -> None:
    database = connections["default"]
    if database.vendor != "sqlite":
        _vacuum(Sealed, Edge)
        return
    free = _execute(database, "PRAGMA freelist_count")[0][0]
    # A rewrite also packs half-empty index pages, but stops every writer while it copies what is left.
    if free * 2 > _execute(database, "PRAGMA page_count")[0][0]:
        _execute(database, "VACUUM")
    else:
        for _ in range(0, free, PAGES_AT_ONCE):
            database.connection.executescript(f"PRAGMA incremental_vacuum({PAGES_AT_ONCE})")
    _empty_wal(database, patience=2)


def _vacuum(*models: type[Model]) -> None:
    for model in models:
        _execute(connections[model._default_manager.db], f"VACUUM {model._meta.db_table}")


def _execute(database: BaseDatabaseWrapper, statement: str) -> list[tuple]:
    with database.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else []


def _empty_wal(database: BaseDatabaseWrapper, patience: float) -> bool:
    # A checkpoint holds writers back while it waits for readers, so it waits briefly and tries again.
    usual = _execute(database, "PRAGMA busy_timeout")[0][0]
    _execute(database, "PRAGMA busy_timeout=200")
    deadline = time.monotonic() + patience
    try:
        while _execute(database, "PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
    finally:
        _execute(database, f"PRAGMA busy_timeout={usual}")
    return True
