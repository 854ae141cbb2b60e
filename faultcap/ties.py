"""Which rows need which. A row that is removed takes with it those that refer to it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

R = TypeVar("R")


class RowTies(Generic[R]):
    def __init__(self, references: Iterable[tuple[R, R]]) -> None:
        """Each reference is a row, and the one that its foreign key names."""
        self._parents: dict[R, list[R]] = defaultdict(list)
        self._children: dict[R, list[R]] = defaultdict(list)
        for child, parent in references:
            self._parents[child].append(parent)
            self._children[parent].append(child)

    def with_parents(self, start: Iterable[R]) -> set[R]:
        return _reached(start, self._parents)

    def with_children(self, start: Iterable[R]) -> set[R]:
        return _reached(start, self._children)


def _reached(start: Iterable[R], edges: Mapping[R, list[R]]) -> set[R]:
    found = set(start)
    waiting = list(found)
    while waiting:
        fresh = [each for each in edges.get(waiting.pop(), ()) if each not in found]
        found.update(fresh)
        waiting += fresh
    return found
