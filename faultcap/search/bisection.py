"""Finds the few needed parts among many, in nearly the fewest runs that any method could.

It looks for the last needed part, keeps it and what feeds it, and repeats on what lies before. Cutting only from the
end means that every part which is still in doubt runs after all that ran before it in the original, so what one step
leaves on the server for another is there without being declared.
"""

import bisect
import math
from collections.abc import Callable, Iterable, Sequence

Removal = frozenset[int]
TryRemovals = Callable[[Sequence[Removal]], int | None]
"""Tries removals side by side, and gives the index of the first one that kept the failure."""

EXPECTED_NEEDED = 4


def remove_most(count: int, needs: Callable[[int], Iterable[int]], attempt: TryRemovals, jobs: int) -> None:
    in_doubt = list(range(count))
    removed: Removal = frozenset()
    found = 0
    while in_doubt:
        odds = _Odds(1 + found, count / EXPECTED_NEEDED + len(removed))
        # At least `low` and at most `high` of the last parts can go.
        low, high = 0, len(in_doubt)
        while low < high:
            sizes = odds.cuts(low, high, len(in_doubt), jobs)
            kept_failure = attempt([removed.union(in_doubt[-size:]) for size in sizes])
            too_many = sizes if kept_failure is None else sizes[:kept_failure]
            low = low if kept_failure is None else sizes[kept_failure]
            high = too_many[-1] - 1 if too_many else high
        rest = in_doubt[: len(in_doubt) - low]
        removed = removed.union(in_doubt[len(rest) :])
        needed = {rest[-1], *needs(rest[-1])} if rest else set()
        in_doubt = [part for part in rest if part not in needed]
        found += 1


def remove_each(count: int, attempt: TryRemovals, jobs: int) -> None:
    """One part at a time, the last first: the cheapest way once nearly all are needed."""
    waiting = list(reversed(range(count)))
    removed: Removal = frozenset()
    while waiting:
        batch = waiting[:jobs]
        kept_failure = attempt([removed | {part} for part in batch])
        if kept_failure is not None:
            removed |= {batch[kept_failure]}
        waiting = waiting[len(batch) if kept_failure is None else kept_failure + 1 :]


class _Odds:
    """How likely it is that the last few parts can all go, given the share of parts found needed so far.

    That share has a beta distribution. A run tells most when its answer is a coin toss, and with several needed parts
    the last of them lies well past the middle, so cutting in half would waste runs.
    """

    def __init__(self, needed: float, spare: float) -> None:
        self._needed, self._spare = needed, spare

    def cuts(self, low: int, high: int, in_doubt: int, jobs: int) -> list[int]:
        """Up to `jobs` numbers of parts to remove, largest first, that split the remaining chances evenly."""
        most, least = self._all_spare(low), self._all_spare(high + 1) if high < in_doubt else 0.0
        choices = range(low + 1, high + 1)
        chances = (least + (most - least) * share / (jobs + 1) for share in range(1, jobs + 1))
        return sorted({self._nearest(choices, chance) for chance in chances}, reverse=True)

    def _nearest(self, choices: range, chance: float) -> int:
        place = bisect.bisect_left(choices, -chance, key=lambda size: -self._all_spare(size))
        return min(choices[max(place - 1, 0) : place + 1], key=lambda size: abs(self._all_spare(size) - chance))

    def _all_spare(self, size: int) -> float:
        spare, total = self._spare, self._spare + self._needed
        return math.exp(math.lgamma(spare + size) - math.lgamma(spare) + math.lgamma(total) - math.lgamma(total + size))
