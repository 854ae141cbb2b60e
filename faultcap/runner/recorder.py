"""Collects one run's events, from whichever thread sees them."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from faultcap.spec.journal import AnyEvent, RunStarted

E = TypeVar("E", bound=AnyEvent)


class Recorder:
    def __init__(self, on_event: Callable[[AnyEvent], None] | None = None) -> None:
        self.events: list[AnyEvent] = []
        self.current = 0
        """The cause of an event that names none: the request in flight, else the latest step or phase."""
        self._on_event = on_event
        self._lock = threading.Lock()
        self._started = time.monotonic()
        self.add(RunStarted())

    def add(self, event: E) -> E:
        with self._lock:
            event.seq = len(self.events)
            event.at_ms = round((time.monotonic() - self._started) * 1000, 2)
            if event.cause is None and event.seq:
                event.cause = self.current
            self.events.append(event)
        if self._on_event:
            self._on_event(event)
        return event
