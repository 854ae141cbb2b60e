"""The passes that remove rows from an imported base. A row takes with it the rows that refer to it."""

import re
from collections.abc import Iterator, Sequence, Set
from functools import partial

from msgspec.structs import replace

from faultcap.imported_bases.subsets import Rows, base_id_of, reference_to
from faultcap.search.passes import PASSES
from faultcap.search.passes.parts import Best, Cut, Parts, Pass
from faultcap.spec.recipe import Recipe

# Without these rows a server would take its tables for missing, and each would cost a run to find that out.
SCHEMA_HISTORY = re.compile(r"migration|schema_(version|history)|alembic_version|databasechangelog", re.I)


def passes_with(rows: Rows) -> tuple[Pass, ...]:
    """Rows come last, since each such candidate needs a base of its own."""
    return (
        *PASSES,
        Pass("base_tables", partial(whole_tables, rows), first_round_only=True),
        Pass("base_rows", partial(single_rows, rows), in_bulk=True),
    )


def whole_tables(rows: Rows, best: Best) -> Iterator[Parts]:
    tables = _optional(rows, best())
    yield Parts(len(tables), partial(_without, rows, best(), tables))


def single_rows(rows: Rows, best: Best) -> Iterator[Parts]:
    numbers = [number for table in _optional(rows, best()) for number in table]
    parts = {number: part for part, number in enumerate(numbers)}
    yield Parts(
        len(numbers),
        partial(_without, rows, best(), [[number] for number in numbers]),
        lambda part: [parts[number] for number in rows.with_parents([numbers[part]]) if number in parts],
    )


def _optional(rows: Rows, recipe: Recipe) -> list[list[int]]:
    kept = rows.kept_by(recipe.imported_base or "")
    tables = (numbers for name, numbers in rows.numbers.items() if not SCHEMA_HISTORY.search(name))
    return [present for numbers in tables if (present := [number for number in numbers if number in kept])]


def _without(rows: Rows, recipe: Recipe, groups: Sequence[Sequence[int]], parts: Set[int]) -> Cut:
    reference = recipe.imported_base or ""
    before = rows.kept_by(reference)
    gone = before & rows.with_children(number for part in parts for number in groups[part])
    removed = [
        f"row {place} of {table}"
        for table, numbers in rows.numbers.items()
        for place, number in enumerate(numbers, 1)
        if number in gone
    ]
    return Cut(replace(recipe, imported_base=reference_to(base_id_of(reference), before - gone)), removed)
