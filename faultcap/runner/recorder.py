"""Collects one run's events, from whichever thread sees them."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from faultcap.spec.journal import AnyEvent, RunStarted

E = TypeVar("E", bound=AnyEvent)
RUN = 0
"""The cause of an event that follows from nothing but the run itself."""


class Recorder:
    def __init__(self, on_event: Callable[[AnyEvent], None] | None = None) -> None:
        self.events: list[AnyEvent] = []
        self._on_event = on_event
        self._lock = threading.Lock()
        self._started = time.monotonic()
        self.add(RunStarted(), None)

    def add(self, event: E, cause: int | None) -> E:
        """`cause` is the `seq` of an earlier event. Only the first event has none."""
        with self._lock:
            event.seq, event.cause = len(self.events), cause
            event.at_ms = round((time.monotonic() - self._started) * 1000, 2)
            self.events.append(event)
        if self._on_event:
            self._on_event(event)
        return event


class Origin(NamedTuple):
    cause: int
    step: str | None = None
    """None where requests overlap, or none was sent."""


class Activity:
    """What the scenario last set going, which is all that a watcher of the target can name as a cause.

    Only the scenario moves it. A watcher reads it once, as it first sees something, and passes that origin on.
    """

    def __init__(self) -> None:
        self.origin = Origin(RUN)

    @property
    def cause(self) -> int:
        return self.origin.cause

    def began(self, cause: int, step: str | None = None) -> None:
        self.origin = Origin(cause, step)
