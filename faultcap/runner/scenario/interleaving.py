"""Plays one order of two requests: one runs at a time, and the first may be held before one of its statements."""

import hashlib
import os
import threading
import time
from dataclasses import dataclass, field
from typing import Literal

from faultcap.runner.recorder import Origin
from faultcap.runner.scenario.delivery import Delivery, Sender
from faultcap.runner.tap.connection import Sent, Transaction
from faultcap.runner.tap.tap import Tap
from faultcap.spec.journal import Turn
from faultcap.spec.recipe import Before, Order

DIGEST_KEY = os.urandom(16)
POLL_SECONDS = 0.005
LAST_STATEMENTS_SECONDS = 0.02
"""A request may have more statements on their way as it is held, or send some just after it has answered."""


@dataclass(eq=False)
class Lane:
    delivery: Delivery
    thread: threading.Thread | None = None
    error: Exception | None = None
    waiting: int = 0
    """How many of its statements, or of their answers, are waiting for its turn."""
    unanswered: dict[Sent, Tap] = field(default_factory=dict)
    last_active: float = 0.0

    @property
    def origin(self) -> Origin:
        return Origin(self.delivery.request, self.delivery.step.id)

    @property
    def ended(self) -> bool:
        return self.thread is not None and not self.thread.is_alive()


class Interleaving:
    def __init__(self, sender: Sender, deliveries: list[Delivery], order: Order, group: int) -> None:
        self._sender = sender
        self._context = sender.context
        self._order = order
        self._stall = sender.context.stall
        self._group = Origin(group)
        self._as_written = [Lane(each) for each in deliveries]
        self._lanes = sorted(self._as_written, key=lambda lane: lane.delivery.step.id != order.first)
        self._changed = threading.Condition()
        self._turn: Lane | None = self._lanes[0]
        """None once the two run freely."""
        self._matched = 0
        self._holding = False

    def run(self) -> list[Exception | None]:
        """What stopped each delivery, if anything did."""
        taps = self._context.system.taps
        for tap in taps:
            tap.watchers.append(self)
        try:
            self._take_turns()
        finally:
            self._give(None)
            for tap in taps:
                tap.watchers.remove(self)
        return [lane.error for lane in self._as_written]

    def _take_turns(self) -> None:
        lane, other = self._lanes
        self._give(lane)
        while not (lane.ended and other.ended):
            self._context.check_alive()
            if self._turn and (state := self._state(lane, other)):
                self._context.recorder.add(Turn(step=lane.delivery.step.id, state=state), lane.delivery.request)
                lane, other = other, lane
                # Which of the two sends what after a stall cannot be known, unless the other is known to be waiting.
                self._give(None if state == "stalled" else lane)
            time.sleep(POLL_SECONDS)

    def _state(self, lane: Lane, other: Lane) -> Literal["held", "ended", "blocked", "stalled"] | None:
        """Why the other request should run now, if it should."""
        if other.ended:
            return None
        silence = time.monotonic() - lane.last_active
        running = {
            sent: tap
            for sent, tap in lane.unanswered.copy().items()
            if sent.connection in tap.connections and sent in sent.connection.pending
        }
        if (not running or silence > self._stall) and (self._holding or lane.ended):
            return None if silence < LAST_STATEMENTS_SECONDS else "held" if self._holding else "ended"
        if other.waiting and silence > POLL_SECONDS:
            for tap in set(running.values()):
                if {sent.connection.server_id for sent in running if running[sent] is tap} & tap.server.waiting():
                    return "blocked"
        return "stalled" if other.waiting and silence > self._stall else None

    def _give(self, lane: Lane | None) -> None:
        with self._changed:
            self._turn, self._holding = lane, False
            self._changed.notify_all()
            if lane:
                lane.last_active = time.monotonic()
                if lane.thread is None:
                    self._sender.announce(lane.delivery)
                    lane.thread = threading.Thread(target=self._carry, args=(lane,), daemon=True)
                    lane.thread.start()
            self._context.activity.began(*(lane.origin if lane else self._group))

    def _carry(self, lane: Lane) -> None:
        try:
            self._sender.carry(lane.delivery)
        except Exception as error:
            lane.error = error
        lane.last_active = time.monotonic()

    # The rest runs in the taps' threads.

    def origin(self, transaction: Transaction) -> Origin | None:
        """A transaction stays with the request that began it."""
        if transaction.origin is None and (lane := self._turn):
            transaction.origin = lane.origin
        return transaction.origin

    def before(self, tap: Tap, sent: Sent) -> None:
        if lane := self._lane_of(sent):
            with self._changed:
                at = self._order.before
                if at and self._turn is lane is self._lanes[0] and _is_at(at, tap, sent):
                    self._matched += 1
                    self._holding |= self._matched == at.occurrence
                self._await_turn(lane, held=self._holding)
                lane.unanswered[sent] = tap
            if sent.alone and sent.statement.shape.kind == "read" and not sent.statement.shape.indirect:
                sent.digest = hashlib.blake2b(key=DIGEST_KEY, digest_size=8)

    def after(self, tap: Tap, sent: Sent) -> None:
        if lane := self._lane_of(sent):
            with self._changed:
                lane.unanswered.pop(sent, None)
                self._await_turn(lane, held=False)

    def _lane_of(self, sent: Sent) -> Lane | None:
        return next((lane for lane in self._lanes if lane.origin == sent.origin), None)

    def _await_turn(self, lane: Lane, *, held: bool) -> None:
        lane.last_active = time.monotonic()
        lane.waiting += 1
        self._changed.wait_for(lambda: self._turn in (lane, None) and not (held and self._holding))
        lane.waiting -= 1
        lane.last_active = time.monotonic()


def _is_at(at: Before, tap: Tap, sent: Sent) -> bool:
    return at.database == tap.server.name and sent.has_role(at.statement, at.table)
