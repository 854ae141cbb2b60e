"""The one source of time and identity, so that tests and `verify --deep` can pin both."""

import itertools
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

_clock: ContextVar[Callable[[], datetime]] = ContextVar("clock", default=lambda: datetime.now(UTC))
_ids: ContextVar[Callable[[], uuid.UUID]] = ContextVar("ids", default=uuid.uuid4)


def now() -> datetime:
    return _clock.get()()


def new_id() -> uuid.UUID:
    return _ids.get()()


@contextmanager
def pinned(at: datetime, *, ids_from: str | None = None) -> Iterator[None]:
    """Stop the clock at `at`. With `ids_from`, ids follow one sequence that depends on that text alone."""
    counter = itertools.count()
    clock = _clock.set(lambda: at)
    ids = _ids.set(
        _ids.get() if ids_from is None else lambda: uuid.uuid5(uuid.NAMESPACE_OID, f"{ids_from}/{next(counter)}")
    )
    try:
        yield
    finally:
        _ids.reset(ids)
        _clock.reset(clock)
