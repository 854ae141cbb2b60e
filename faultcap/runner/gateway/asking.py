"""Puts a call as a question to the fixtures, with what the run has captured so far."""

import threading
import time
from collections import Counter
from typing import Any, NamedTuple

from faultcap.runner.gateway.answers import FixtureSource, Offer
from faultcap.runner.gateway.arguments import Bindings, literal_args, without_volatile
from faultcap.runner.gateway.calls import Call
from faultcap.runner.gateway.matching import Question
from faultcap.runner.recorder import Recorder
from faultcap.spec.fixtures import args_hash
from faultcap.spec.journal import StepFinished, StepStarted
from faultcap.spec.target import Dependency

CAPTURE_GRACE = 0.05
CAN_MISS = ("sandbox", "recorded_only", "pause_for_fixture")


class Asked(NamedTuple):
    question: Question
    offers: list[Offer]
    """The fixtures for its arguments, whether or not their scope fits."""
    values: dict[str, Any]
    """What the placeholders in an answer stand for."""


class Asker:
    def __init__(self, recorder: Recorder, fixtures: FixtureSource) -> None:
        self._recorder = recorder
        self._fixtures = fixtures
        self._lock = threading.Lock()
        self._bindings = Bindings()
        self._events_read = 0
        self._in_a_step = False
        self._in_setup = True
        self._asked: Counter[tuple[str, str]] = Counter()

    def leave_setup(self) -> None:
        with self._lock:
            self._asked.clear()
            self._in_setup = False

    def ask(self, call: Call, dependency: Dependency) -> Asked:
        tool, literal = call.dependency, without_volatile(literal_args(call), dependency.volatile)
        args, digest, offers, used = self._look_up(tool, literal)
        if not offers and self._in_a_step and dependency.mode in CAN_MISS:
            # A worker can use an id in the instant between the answer that gave it and the capture that names it.
            time.sleep(CAPTURE_GRACE)
            args, digest, offers, used = self._look_up(tool, literal)
        with self._lock:
            self._asked[tool, digest] += 1
            question = Question(
                tool=tool,
                dependency=dependency,
                args=args,
                args_hash=digest,
                occurrence=self._asked[tool, digest],
                in_setup=self._in_setup,
            )
            return Asked(question, offers, self._bindings.values | used)

    def _look_up(self, tool: str, literal: dict[str, Any]) -> tuple[dict[str, Any], str, list[Offer], dict[str, Any]]:
        self._catch_up()
        args, used = self._bindings.abstract_args(literal)
        digest = args_hash(args)
        offers = [*self._fixtures.offers(tool, digest)]
        if used:
            # A recording knows no captures, so it holds the value where this run has a placeholder.
            offers += self._fixtures.offers(tool, args_hash(literal))
        return args, digest, offers, used

    def _catch_up(self) -> None:
        with self._lock:
            unread = self._recorder.events[self._events_read :]
            self._events_read += len(unread)
            self._bindings.learn(unread)
            for event in unread:
                if isinstance(event, (StepStarted, StepFinished)):
                    self._in_a_step = isinstance(event, StepStarted)
