"""How writers and erasures keep out of each other's way.

Whoever writes holds the vault's lock, shared, until their transaction ends. Whoever removes takes it exclusively, for a
moment. So an erasure that has held it sees every earlier write, and every later write knows of the erasure.

This lock comes before every other. Each transaction of the main database holds it from its first statement, and a
shared hold never becomes exclusive: a writer's removals are applied when it commits. A lock that nearly every writer
needs, as the ledger's, comes after every other: see `last`.
"""

import fcntl
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db import connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Max

from capsules.vault.errors import Overtaken
from capsules.vault.models import KEYS, DataKey
from projects.models import Project

REST = 2
LONGEST_REST = 2
SHORTEST_REST = 0.11
"""Seconds between two batches: enough for a writer that SQLite has put to sleep to try again."""
NUMBER = int.from_bytes(b"fc-gate")
_ONE_THREAD = threading.Lock()
_EXCLUSIVE = ContextVar("exclusive", default=False)
_TAKING = ("SELECT pg_advisory_xact_lock_shared(%s)", "SELECT pg_advisory_xact_lock(%s)")


def take_first(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
    """Wraps every statement that PostgreSQL's main database is sent."""
    database = context["connection"]
    begins = database.in_atomic_block and database.connection.info.transaction_status.name == "IDLE"
    if begins and not (sql in _TAKING and params == [NUMBER]):
        with database.wrap_database_errors:
            database.connection.execute(_TAKING[0], [NUMBER])
    return execute(sql, params, many, context)


def can_be_exclusive() -> bool:
    return _EXCLUSIVE.get() or not connection.in_atomic_block


def _lock(function: str, number: int = NUMBER) -> None:
    # SQLite needs no lock of ours: its transactions are IMMEDIATE, so there is one writer at a time.
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {function}(%s)", [number])


@contextmanager
def shared() -> Iterator[None]:
    with transaction.atomic():
        _lock("pg_advisory_xact_lock_shared")
        yield


@contextmanager
def queued() -> Iterator[None]:
    """`shared`, for writers that come in crowds.

    SQLite's waiters sleep for up to 100 ms between tries, while its lock stands idle. A file lock wakes the next at
    once. It only orders them: SQLite's own lock still keeps them apart.
    """
    with _file_lock() if _must_wait_for_sqlite() else nullcontext(), shared():
        yield


def one_thread() -> AbstractContextManager[object]:
    """For computing that ends in a write: beside it, SQLite's writer would wait for the GIL at every statement."""
    return _ONE_THREAD if _must_wait_for_sqlite() else nullcontext()


def _must_wait_for_sqlite() -> bool:
    # Whoever is in a transaction has the lock that the head of the queue waits for, so must never join the queue.
    return connection.vendor == "sqlite" and not connection.in_atomic_block


@contextmanager
def _file_lock() -> Iterator[None]:
    descriptor = os.open(settings.FAULTCAP_HOME / "intake.lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def exclusive() -> Iterator[None]:
    if not can_be_exclusive():
        raise RuntimeError("Taking the vault's lock exclusively inside a writer's transaction can deadlock.")
    with transaction.atomic():
        _lock("pg_advisory_xact_lock")
        before = _EXCLUSIVE.set(True)
        try:
            yield
        finally:
            _EXCLUSIVE.reset(before)


@contextmanager
def exclusive_briefly() -> Iterator[None]:
    """For one batch of many. While others are sealing, it then rests for longer than it worked."""
    newest = newest_key()
    with exclusive():
        began = time.monotonic()
        yield
    rest = min(REST * (time.monotonic() - began), LONGEST_REST)
    time.sleep(min(rest, SHORTEST_REST))
    if newest_key() != newest:
        time.sleep(max(rest - SHORTEST_REST, 0))


def newest_key() -> int | None:
    """It changes whenever somebody seals."""
    return DataKey.objects.aggregate(newest=Max("serial"))["newest"]


@contextmanager
def in_turn(name: str) -> Iterator[None]:
    """A transaction that waits for any other of the same name."""
    with shared():
        take_turn(name)
        yield


def take_turn(name: str) -> None:
    """The same, for the rest of a transaction that has begun."""
    _lock("pg_advisory_xact_lock", zlib.crc32(name.encode()))


def last(step: Callable[[], object]) -> None:
    """Do it inside this transaction, just before it commits. Whoever holds its locks then waits for nobody."""
    if can_be_exclusive():  # It holds no lock yet, or has no rival.
        step()
    else:
        transaction.on_commit(_Last(step))


@dataclass(frozen=True)
class _Last:
    """Waits among Django's commit hooks, since a savepoint that is rolled back takes its own from there."""

    step: Callable[[], object]

    def __call__(self) -> None:
        """`commit` has done it by now."""


def commit(database: BaseDatabaseWrapper) -> None:
    """Stands in for the main database's own `commit`, as Django has no hook that comes before one."""
    if steps := [hook.step for _, hook, *_ in database.run_on_commit if isinstance(hook, _Last)]:
        try:
            with transaction.atomic(savepoint=False):
                if database.vendor == "postgresql":
                    database.check_constraints()  # A deferred foreign key locks the row that it points at.
                for step in steps:
                    step()
        except BaseException:
            database.rollback()
            raise
    type(database).commit(database)


def erasure_counter(project: Project) -> int:
    with connections[KEYS].cursor() as cursor:
        cursor.execute("SELECT erasure_counter FROM capsules_projectmark WHERE project_id = %s", [project.pk.hex])
        return (cursor.fetchone() or [0])[0]


def require_no_erasure_since(project: Project, seen: int) -> None:
    """Call this in the transaction that commits a job's result."""
    with shared():
        if erasure_counter(project) != seen:
            raise Overtaken
