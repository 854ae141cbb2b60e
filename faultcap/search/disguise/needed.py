"""Finds which recorded values something needs, knowing nothing of where they stand."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from faultcap.privacy.made_up import MadeUp, decoded, pieces
from faultcap.search.bisection import Removal, remove_most
from faultcap.search.runs import Ending, Stopped

Predicate = Callable[[Mapping[str, str]], bool]
"""Whether all is still as it should be once each old value is replaced by its new one. It may raise Stopped."""
LONG_TEXT_PIECES, LONG_TEXT_CHARACTERS = 3, 32
"""A value with fewer of both is needed whole or not at all."""
GAP = "…"


@dataclass(frozen=True)
class Disguise:
    mapping: dict[str, str]
    """Each value that changes, with what it becomes. The predicate held for it, unless it is empty."""
    kept: dict[str, str]
    """Each value that is needed, with what remains of it: all of it, or its needed parts with `…` between."""
    ending: Ending = "complete"


def find_needed(
    values: Iterable[str],
    holds: Predicate,
    *,
    spared: Iterable[str] = (),
    needed: Iterable[str] = (),
    likely: Collection[str] = (),
    secret: bytes | None = None,
) -> Disguise:
    """`holds` must be true of the values as they are, and is never asked that, nor anything twice.

    `spared` values are not recorded data: they stay, unlisted. `needed` ones stay untried, and are listed. `likely`
    ones, such as the words of a route, are tried last, which saves runs if they are needed.
    """
    search = _Search(list(dict.fromkeys(values)), holds, set(spared), needed, secret)
    try:
        search.run(likely)
    except Stopped as stop:
        return search.result(stop.ending)
    return search.result("complete")


def text_of(value: Any) -> str | None:
    """How a scalar stands among the values, so that 12 and "12" stay equal. None for a flag or a null."""
    return str(value) if type(value) in (str, int, float) else None


def replaced(value: Any, mapping: Mapping[str, str]) -> Any:
    """A scalar's replacement, of its own type."""
    text = text_of(value)
    return type(value)(mapping[text]) if text is not None and text in mapping else value


class _Search:
    """A piece that stays, stays in every value, so that keeping more never breaks what keeping less left whole."""

    def __init__(
        self, values: list[str], holds: Predicate, spared: Set[str], needed: Iterable[str], secret: bytes | None
    ) -> None:
        self._holds = holds
        self._made_up = MadeUp([*values, *spared], secret)
        self._spared = {piece.key for value in values if value in spared for piece in pieces(value)}
        self._given = self._spared | {piece.key for value in needed for piece in pieces(value)}
        keys = {value: [*dict.fromkeys(piece.key for piece in pieces(value))] for value in values}
        self._keys = {value: own for value, own in keys.items() if not self._spared.issuperset(own)}
        self._staying = self._pieces_of(self._keys) | self._given
        self._answers: dict[frozenset[str], bool] = {frozenset(self._staying): True}

    def run(self, likely: Collection[str]) -> None:
        # The simplest first: of two values that hold a needed word, the search settles on the earlier.
        in_doubt = sorted(self._remaining(self._keys), key=lambda value: len(self._keys[value]))
        last = [value for value in in_doubt if value in likely]
        chosen = self._few_of([value for value in in_doubt if value not in likely], last)
        chosen += self._many_of(last, chosen)
        self._narrow(chosen)

    def result(self, ending: Ending) -> Disguise:
        mapping = self._mapping(self._staying)
        kept = {value: value for value in self._keys if value not in mapping}
        shown = self._pieces_of(kept) | self._spared
        for value in mapping:
            if unseen := self._staying.intersection(self._keys[value]) - shown:
                kept[value] = self._remains(value)
                shown |= unseen
        return Disguise(mapping, kept, ending)

    def _few_of(self, values: list[str], others: list[str]) -> list[str]:
        """Everything at once, then a bisection for the last value that is needed, and again among those before it."""
        found: list[str] = []
        while values:
            # Needed values tend to come in pairs, so after the first, "no more" is just one end of the bisection.
            if len(found) != 1 and self._try(self._pieces_of([*others, *found])):
                break
            if len(found) == 2:
                return found + self._many_of(values, [*others, *found])
            low, high = int(not found), len(values)
            while low < high:
                middle = (low + high) // 2
                if self._try(self._pieces_of([*others, *found, *values[:middle]])):
                    high = middle
                else:
                    low = middle + 1
            found += values[:high][-1:]
            values = values[: max(high - 1, 0)]
        return found

    def _many_of(self, values: list[str], others: list[str]) -> list[str]:
        needed = self._sift([set(self._keys[value]) for value in values], self._pieces_of(others))
        return [values[index] for index in needed]

    def _narrow(self, chosen: list[str]) -> None:
        # A value that stays only because its words do may be the one that is really needed.
        implied = self._pieces_of(
            value
            for value in self._remaining(self._keys)
            if value not in chosen and self._staying >= {*self._keys[value]}
        )
        long = [
            value
            for value in chosen
            if len(self._keys[value]) >= LONG_TEXT_PIECES or len(value) >= LONG_TEXT_CHARACTERS
        ]
        long += [value for value in chosen if len(self._keys[value]) > 1 and implied & {*self._keys[value]}]
        settled = self._pieces_of(value for value in chosen if value not in long) | self._given
        keys = dict.fromkeys(key for value in long for key in self._keys[value] if key not in settled)
        self._sift([{key} for key in keys], settled)

    def _sift(self, groups: Sequence[Set[str]], others: Set[str]) -> list[int]:
        """The indexes of the groups of pieces that are needed."""
        left = list(range(len(groups)))

        def attempt(removals: Sequence[Removal]) -> int | None:
            rest = [index for index in range(len(groups)) if index not in removals[0]]
            if not self._try(set(others).union(*(groups[index] for index in rest))):
                return None
            left[:] = rest
            return 0

        remove_most(len(groups), lambda index: (), attempt, jobs=1)
        return left

    def _try(self, staying: Set[str]) -> bool:
        staying = frozenset(staying | self._given)
        if staying not in self._answers:
            self._answers[staying] = self._holds(self._mapping(staying))
        if self._answers[staying]:
            self._staying = set(staying)
        return self._answers[staying]

    def _mapping(self, staying: Set[str]) -> dict[str, str]:
        changing = (value for value, keys in self._keys.items() if not staying >= {*keys})
        return {value: new for value in changing if (new := self._made_up.of(value, staying)) != value}

    def _remaining(self, values: Iterable[str]) -> list[str]:
        return [value for value in values if not self._given.issuperset(self._keys[value])]

    def _pieces_of(self, values: Iterable[str]) -> set[str]:
        return {key for value in values for key in self._keys[value]}

    def _remains(self, value: str) -> str:
        runs = groupby(pieces(value), lambda piece: piece.key in self._staying)
        text = decoded(value).text
        spans = [list(run) for stays, run in runs if stays]
        return f" {GAP} ".join(dict.fromkeys(text[run[0].start : run[-1].end] for run in spans))
