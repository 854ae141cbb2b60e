"""How writers and erasures keep out of each other's way.

Whoever seals holds the gate, shared, until their transaction ends. Whoever destroys closes it for a moment.
So once an erasure has passed through, every earlier write is visible to it, and every later one knows of it.
"""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, connections, transaction

from capsules.vault.errors import Overtaken
from capsules.vault.models import KEYS
from projects.models import Project

REST = 2
GATE = int.from_bytes(b"fc-gate")


def _lock(function: str, number: int = GATE) -> None:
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
def closed() -> Iterator[None]:
    with transaction.atomic():
        _lock("pg_advisory_xact_lock")
        yield


@contextmanager
def closed_briefly() -> Iterator[None]:
    """For one batch of many. It then rests for longer than it worked, so that intake keeps most of the time."""
    with closed():
        began = time.monotonic()
        yield
    time.sleep(min(REST * (time.monotonic() - began), 2))


@contextmanager
def in_turn(name: str) -> Iterator[None]:
    """A transaction that waits for any other of the same name."""
    with shared():
        _lock("pg_advisory_xact_lock", zlib.crc32(name.encode()))
        yield


def erasure_counter(project: Project) -> int:
    with connections[KEYS].cursor() as cursor:
        cursor.execute("SELECT erasure_counter FROM capsules_projectmark WHERE project_id = %s", [project.pk.hex])
        return (cursor.fetchone() or [0])[0]


def require_no_erasure_since(project: Project, seen: int) -> None:
    """Call this in the transaction that commits a job's result."""
    with shared():
        if erasure_counter(project) != seen:
            raise Overtaken
