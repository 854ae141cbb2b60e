"""How a search gets its runs: side by side, within a budget, and until it is cancelled."""

import contextvars
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from faultcap.judge.outcome import judge
from faultcap.spec.journal import Journal
from faultcap.spec.recipe import Recipe, with_order
from faultcap.spec.result import Result

T = TypeVar("T")
R = TypeVar("R")
Purpose = Literal["search", "confirmation", "passes_on"]
Ending = Literal["complete", "budget_spent", "cancelled"]


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    journal: Journal
    result: Result

    def first_in(self, recipe: Recipe) -> Recipe:
        """The recipe, set to try first the order in which this run failed."""
        failed = self.result.outcome == "assertion_failed" and self.result.order
        return with_order(recipe, self.result.order) if failed else recipe


Oracle = Callable[[Recipe], Run]


def judged(run: Callable[[Recipe], Journal]) -> Oracle:
    def oracle(recipe: Recipe) -> Run:
        journal = run(recipe)
        made = Run(recipe, journal, judge(recipe, journal))
        return Run(made.first_in(recipe), journal, made.result)

    return oracle


def default_jobs() -> int:
    """A run keeps about two cores busy: the target's and ours."""
    return max(1, min(4, (os.cpu_count() or 1) // 2))


@dataclass(frozen=True)
class Budget:
    runs: int | None = None
    """Runs of candidates or variants. Those that measure or confirm are not counted against it."""
    seconds: float | None = None
    jobs: int = 1
    cancel: threading.Event = field(default_factory=threading.Event)
    """Set on Ctrl-C too, so an oracle that watches it ends its run at once."""


class Stopped(Exception):
    def __init__(self, ending: Ending) -> None:
        super().__init__(ending)
        self.ending = ending


class Runs:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.made: Counter[Purpose] = Counter()
        self._started = time.monotonic()
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def make(self, oracle: Oracle, recipe: Recipe, purpose: Purpose) -> Run:
        with self._lock:
            self._require_not_cancelled()
            out_of_runs = purpose == "search" and self.made[purpose] >= _or_endless(self.budget.runs)
            if out_of_runs or self.seconds >= _or_endless(self.budget.seconds):
                raise Stopped("budget_spent")
            self.made[purpose] += 1
        run = oracle(recipe)
        # A run that was cut short says nothing about its recipe.
        self._require_not_cancelled()
        return run

    def side_by_side(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Results in the items' order. If the search stops, those that finished come first, and then Stopped.

        Even one item runs in a thread, so that Ctrl-C lands here and never in the middle of a run's clean-up.
        """
        stopped = None
        with ThreadPoolExecutor(self.budget.jobs, thread_name_prefix="search") as pool:
            try:
                futures = [pool.submit(contextvars.copy_context().run, work, item) for item in items]
                for future in futures:
                    future.exception()
            except KeyboardInterrupt:
                self.budget.cancel.set()
                raise Stopped("cancelled") from None
        for future in futures:
            try:
                yield future.result()
            except Stopped as stop:
                stopped = stop
        if stopped:
            raise stopped

    def repeat(self, oracle: Oracle, recipe: Recipe, times: int) -> Iterator[Run]:
        return self.side_by_side(lambda _: self.make(oracle, recipe, "confirmation"), range(times))

    def _require_not_cancelled(self) -> None:
        if self.budget.cancel.is_set():
            raise Stopped("cancelled")


def _or_endless(allowed: float | None) -> float:
    return math.inf if allowed is None else allowed
