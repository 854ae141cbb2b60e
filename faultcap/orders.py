"""Runs a recipe once: for one that interleaves two requests, that is once in each order that can matter."""

import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from faultcap.judge import orders
from faultcap.judge.outcome import judge_order
from faultcap.judge.serial import Ending, Noise, compared, noise_between
from faultcap.limits import limit, setting
from faultcap.spec.cel.expressions import reads
from faultcap.spec.journal import (
    AnyEvent,
    Journal,
    OrdersTried,
    SerialCompared,
    StatementRan,
    StepFinished,
    StepStarted,
)
from faultcap.spec.observations import UNLIKE_SERIAL
from faultcap.spec.recipe import Order, Recipe, Step, interleaved, with_order
from faultcap.spec.result import Outcome

if TYPE_CHECKING:
    from faultcap.runner.runner import Runner

LEAST_STALL_SECONDS = 1.0
STALL_PER_SERIAL_SECOND = 3
TRIES_TO_HOLD = 2
"""A statement that a cache or a timer decides on may not come in every run."""

Play = Callable[[Recipe, float], Journal]
"""Runs a recipe in the one order that it names, with that many seconds for a stall."""


class OrderRun(NamedTuple):
    order: Order
    journal: Journal
    outcome: Outcome
    of: int
    """How many orders are known so far."""

    @property
    def came_about(self) -> bool:
        return self.order.before is None or orders.was_held(self.journal)


def run_once(runner: "Runner", recipe: Recipe, **options: Any) -> Journal:
    """The journal is that of the order that decides, and says how many were tried."""
    if (group := interleaved(recipe)) is None:
        return runner.run(recipe, **options)
    return decided(group, until_decided(runner, recipe, **options))


def until_decided(runner: "Runner", recipe: Recipe, **options: Any) -> list[OrderRun]:
    cancel = options.get("cancel") or threading.Event()
    tried: list[OrderRun] = []
    for each in each_order(player(runner, **options), recipe):
        tried.append(each)
        if each.outcome not in ("passed", "measurement_failed") or cancel.is_set():
            break
    return tried


def player(runner: "Runner", **options: Any) -> Play:
    return lambda recipe, stall: runner.run(recipe, stall=stall, **options)


def each_order(play: Play, recipe: Recipe) -> Iterator[OrderRun]:
    """The order that the recipe names, both serial ones, and then all that those show on this build."""
    group = interleaved(recipe)
    assert group
    journals: dict[Order, Journal] = {}
    serial, stall = orders.serial_orders(group), float(STALL_PER_SERIAL_SECOND)
    covered: set[Order] = set()
    named = [group.order] if group.order else []
    against = AgainstSerial(play, recipe) if _asks_for_serial(recipe) else None
    known = list(dict.fromkeys([*serial, *named] if against else [*named, *serial]))
    while order := next((each for each in known if each not in journals), None):
        ordered = with_order(recipe, order)
        for _ in range(1 if order == group.order else TRIES_TO_HOLD):
            journal = journals[order] = play(ordered, stall)
            if order.before is None or orders.was_held(journal):
                break
        if against:
            journal = _ending_with(journal, against.compare(order, journal))
        tried = OrderRun(order, journal, judge_order(ordered, journal).outcome, len(known))
        if not tried.came_about and order == group.order and tried.outcome != "assertion_failed":
            # It was named for another build. If this one needs it too, it is found again.
            known.remove(order)
            del journals[order]
            group = replace(group, order=None)
            continue
        if all(each in journals for each in serial):
            first = [journals[each] for each in serial]
            stall = LEAST_STALL_SECONDS + STALL_PER_SERIAL_SECOND * max(_seconds(each, group) for each in first)
            # A request that meets the other's changes may go another way, and use tables that it did not use alone.
            found = dict.fromkeys([*known, *orders.holding_orders(group, first, list(journals.values()))])
            covered.update(orders.same_as(order, journal, journals[Order(first=order.first)]))
            known = [each for each in found if each in journals or each not in covered]
        yield tried._replace(of=len(known))
        if len(journals) >= limit("orders"):
            return


def in_order(play: Play, recipe: Recipe, order: Order, tried: list[OrderRun]) -> OrderRun:
    """One more order, such as another build's, after all of this build's own. Its hold may never come."""
    journal = play(with_order(recipe, order), STALL_PER_SERIAL_SECOND)
    if _asks_for_serial(recipe):
        against = AgainstSerial(play, recipe)
        for each in tried[:2]:
            against.compare(each.order, each.journal)
        journal = _ending_with(journal, against.compare(order, journal))
    return OrderRun(order, journal, judge_order(recipe, journal).outcome, tried[-1].of + 1)


def _asks_for_serial(recipe: Recipe) -> bool:
    return any(root == UNLIKE_SERIAL for each in recipe.assertions for root, _ in reads(each.observe))


class AgainstSerial:
    """Is given both serial orders first. It runs them again, to learn what is noise, only once an order differs."""

    def __init__(self, play: Play, recipe: Recipe) -> None:
        self._play = lambda order: play(with_order(recipe, order), STALL_PER_SERIAL_SECOND)
        self._serial: dict[Order, Ending] = {}
        self._again: list[Ending] = []
        self._noise: Noise = set()

    def compare(self, order: Order, journal: Journal) -> SerialCompared:
        ending = Ending(journal)
        if order.before is None:
            self._serial[order] = ending
            return SerialCompared()
        may_be_noise = any(ending.statuses == each.statuses for each in self._serial.values())
        if may_be_noise and not self._again and compared(ending, [*self._serial.values()], set()).unlike:
            self._again = [Ending(self._play(each)) for each in self._serial]
            self._noise = set().union(*map(noise_between, self._serial.values(), self._again))
        return compared(ending, [*self._serial.values(), *self._again], self._noise)


def decided(group: Step, tried: list[OrderRun], shown: OrderRun | None = None) -> Journal:
    """If every order passed, any of them can be `shown`."""
    others = [each for each in tried if each.outcome != "passed"]
    overlapping = [each for each in tried if orders.overlapped(each.journal)]
    if tried[-1].outcome not in ("passed", "measurement_failed"):
        chosen = tried[-1]
    else:
        chosen = (others or ([shown] if shown else overlapping) or tried)[0]
    done, of = sum(each.came_about for each in tried), tried[-1].of
    event = OrdersTried(step=group.id, order=chosen.order, done=done, of=of)
    if not others:
        event.doubt = _doubt(tried, done, of, overlapped=bool(overlapping))
    return _ending_with(chosen.journal, event)


def _ending_with(journal: Journal, event: AnyEvent) -> Journal:
    event.seq, event.cause, event.at_ms = len(journal.events), 0, journal.events[-1].at_ms
    return replace(journal, events=[*journal.events, event])


def _doubt(tried: list[OrderRun], done: int, of: int, *, overlapped: bool) -> str | None:
    if len(tried) < of:
        return f"only {len(tried)} of {of} orders were tried ({setting('orders')})"
    if done < of:
        return f"in {of - done} of {of} orders the statement to hold never came, so the requests differ from run to run"
    if missing := next(filter(None, (orders.why_some_may_be_missing(each.journal) for each in tried)), None):
        return missing
    if not any(each.journal.of(StatementRan) for each in tried):
        return "no statement came through the tap, so there was nothing to interleave"
    if all(each.order.before is None for each in tried):
        return "neither request writes a table that the other uses, so there was nothing to interleave"
    if not overlapped:
        return (
            "in no order did the second request reach the database while the first was held. "
            "Give the server more threads or connections"
        )
    return None


def _seconds(journal: Journal, group: Step) -> float:
    times = [
        each.at_ms for each in journal.events if isinstance(each, StepStarted | StepFinished) and each.step == group.id
    ]
    return (times[-1] - times[0]) / 1000 if times else 0
