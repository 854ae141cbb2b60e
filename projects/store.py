"""Opens the store: makes or migrates it, and says so when there is none."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.recorder import MigrationRecorder

from faultcap.errors import Refusal
from projects import migrating
from projects.errors import SQLITE_DISK_FULL, is_disk_full
from projects.signals import store_opened

MIGRATION_LOCK = int.from_bytes(b"migrate")


def store_exists() -> bool:
    main = connections["default"]
    if main.vendor == "sqlite" and not Path(main.settings_dict["NAME"]).exists():
        return False
    return MigrationRecorder(main).has_table()


def open_store(*, create: bool = False) -> None:
    try:
        _connect_if_full()
        if not create and not store_exists():
            raise Refusal(
                f"There is no store in {settings.FAULTCAP_HOME}. "
                "Set FAULTCAP_HOME to its folder, or make one with `faultcap serve`.",
                code="no_store",
            )
        make_folders()
        migrate()
    except (OSError, DatabaseError) as error:
        if is_disk_full(error):
            raise
        raise Refusal(
            f"The store in {settings.FAULTCAP_HOME} cannot be opened: {error}", code="store_unavailable"
        ) from error
    store_opened.send(sender=None)


def _connect_if_full() -> None:
    """With no room for its -shm file, SQLite can still read a database that no other process has open."""
    for connection in connections.all():
        if (
            connection.vendor == "sqlite"
            and not connection.connection
            and _lacks_room(connection.settings_dict["NAME"])
        ):
            options = connection.settings_dict["OPTIONS"]
            usual = options["init_command"]
            options["init_command"] = f"PRAGMA locking_mode=EXCLUSIVE; {usual}"
            try:
                connection.ensure_connection()
            finally:
                options["init_command"] = usual


def _lacks_room(file: str) -> bool:
    # Tried apart from Django, which would leave the failed connection open, with its lock.
    try:
        with closing(sqlite3.connect(f"{Path(file).as_uri()}?mode=rw", uri=True, timeout=0)) as trial:
            trial.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname in SQLITE_DISK_FULL
    return False


def make_folders() -> None:
    settings.FAULTCAP_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in (settings.FAULTCAP_SCRATCH, settings.FAULTCAP_HOME / "broker"):
        folder.mkdir(mode=0o700, exist_ok=True)


def migrate() -> None:
    with _alone():
        # The key store comes first, so the main database's migrations find it as they do in a restore: up to date.
        for connection in (connections["keys"], connections["default"]):
            if connection.vendor == "sqlite":
                _prepare_file(connection)
            migrating.migrate(connection)
        call_command("createcachetable", verbosity=0)


def _prepare_file(connection: BaseDatabaseWrapper) -> None:
    if not (file := Path(connection.settings_dict["NAME"])).exists():
        file.touch(mode=0o600)
    with connection.cursor() as cursor:
        if cursor.execute("PRAGMA auto_vacuum").fetchone() == (0,):
            cursor.execute("PRAGMA auto_vacuum=INCREMENTAL")
            cursor.execute("VACUUM")


@contextmanager
def _alone() -> Iterator[None]:
    """Processes that start together take turns, so that only the first one migrates."""
    main = connections["default"]
    if main.vendor == "sqlite":
        with (settings.FAULTCAP_HOME / "migration.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    with main.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
