"""Finds the counts in an assertion's expression. A count may change in a reduction, but not change sides."""

import re
from collections.abc import Iterator
from contextlib import suppress

from faultcap.spec.cel.expressions import Unmeasured
from faultcap.spec.journal import Journal
from faultcap.spec.observations import Observations

STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
INNERMOST_BRACKETS = re.compile(r"\([^()]*\)")
COUNT = r"(?<![\w.#\]])(?:size#+|[\w.#\[\]]+\.size#+)"
COMPARED_COUNT = re.compile(rf"({COUNT})\s*(?:[=!<>]=|[<>])\s*(\d+)")


def is_count(expression: str) -> bool:
    return re.fullmatch(COUNT, _outline(expression).strip()) is not None


def sides_of_counts(expression: str, journal: Journal) -> Iterator[int]:
    """`size(x) == 1` is as false for none as for two. This tells them apart: -1 for too few, 1 for too many."""
    for compared in COMPARED_COUNT.finditer(_outline(expression)):
        with suppress(Unmeasured):
            count, bound = Observations.of(journal).evaluate(expression[slice(*compared.span(1))]), int(compared[2])
            yield (count > bound) - (count < bound)


def _outline(expression: str) -> str:
    """The expression at the same length, with every string and every pair of brackets blanked out."""
    outline, blanked = STRING.sub(lambda found: "#" * len(found[0]), expression), 1
    while blanked:
        outline, blanked = INNERMOST_BRACKETS.subn(lambda found: "#" * len(found[0]), outline)
    return outline
