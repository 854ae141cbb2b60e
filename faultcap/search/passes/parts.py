"""What a pass proposes. It never runs anything, so it can be tested alone."""

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass

from faultcap.spec.recipe import Recipe


@dataclass(frozen=True)
class Cut:
    recipe: Recipe
    removed: list[str]
    also: Recipe | None = None
    """It must fail in the same way too, where one run of `recipe` could do so by chance."""


@dataclass(frozen=True)
class Parts:
    """Parts of a recipe that might go, numbered so that a part relies only on earlier ones."""

    count: int
    without: Callable[[Set[int]], Cut | None]
    """None if the recipe could not be run, or judged, without them."""
    needs: Callable[[int], Iterable[int]] = lambda part: ()


Best = Callable[[], Recipe]
"""The smallest recipe so far. It shrinks between one `Parts` and the next."""


@dataclass(frozen=True)
class Pass:
    name: str
    propose: Callable[[Best], Iterator[Parts]]
    first_round_only: bool = False
    """A guess that saves runs when it is right. A later pass covers the same ground."""
    in_bulk: bool = False
    """Its parts are too many to try one at a time, even in later rounds."""
    changes_meaning: bool = False
    """It could make right what was wrong, as when Bob reading Alice's mail becomes Alice reading her own. So it runs
    only for a 5xx, or when the result must pass somewhere."""
