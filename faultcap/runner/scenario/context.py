"""What every part of a scenario works with."""

import threading
import time
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from faultcap.limits import limit, setting
from faultcap.runner.recorder import Activity, Recorder
from faultcap.runner.scenario.cookies import Jar
from faultcap.runner.state.bases import Session
from faultcap.runner.workspace.system import System
from faultcap.spec.journal import Body, Captured, GapFound
from faultcap.spec.recipe import Recipe
from faultcap.spec.target import Target

SLICE = 0.1
"""How long anything blocks before it looks whether the run was cancelled."""


class Break(Exception):
    """The scenario cannot go on. The message says why."""

    def __init__(self, reason: str, step: str | None = None) -> None:
        super().__init__(f"step {step}: {reason}" if step else reason)
        self.reason = reason
        self.step = step


class Abandoned(Exception):
    """Ends a thread whose phase is over."""


@dataclass
class Context:
    recipe: Recipe
    target: Target
    system: System
    recorder: Recorder
    activity: Activity
    session: Session
    stall: float
    over: threading.Event = field(default_factory=threading.Event)
    room: int = field(default_factory=lambda: limit("journal_bytes"))
    """How many more bytes of bodies the journal takes."""

    @property
    def values(self) -> ChainMap[str, Any]:
        return ChainMap(dict(self.system.values), self.session.captured)

    def jar(self, principal: str | None) -> Jar:
        return Jar(self.session.cookies.setdefault(principal or "", []), self.system.now)

    def capture(self, values: Mapping[str, Any], cause: int) -> None:
        for name, value in values.items():
            if value is None:
                self.session.captured.pop(name, None)
            else:
                self.session.captured[name] = value
            self.recorder.add(Captured(name=name, value=value), cause)

    def keep(self, body: Body) -> Body:
        """The body, for as long as the journal has room."""
        had_room = self.room >= 0
        self.room -= len(body.text)
        if self.room >= 0:
            return body
        if had_room:
            reason = f"the run's bodies passed {limit('journal_bytes'):,} bytes ({setting('journal_bytes')})"
            self.recorder.add(GapFound(outcome="capture_incomplete", reason=reason), self.activity.cause)
        return Body(missing="omitted")

    def check_alive(self) -> None:
        if self.over.is_set():
            raise Abandoned
        self.system.check_alive()

    def sleep(self, duration: float) -> None:
        until = time.monotonic() + duration
        while (left := until - time.monotonic()) > 0:
            self.check_alive()
            time.sleep(min(left, SLICE))

    def attempts(self, within: float) -> Iterator[None]:
        """Yields at once, then at widening intervals, and a last time when `within` has passed."""
        deadline = time.monotonic() + within
        pause = 0.01
        yield
        while (left := deadline - time.monotonic()) > 0:
            self.sleep(min(pause, left))
            pause = min(pause * 1.5, 0.25)
            yield
