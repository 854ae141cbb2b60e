"""Says in a sentence what is wrong with the rows, from the near miss."""

import re

from faultcap.cut.catalog import Catalog, RowId, Rows
from faultcap.cut.near_misses import Fill, NearMiss, Swap
from faultcap.cut.outcomes import Played
from faultcap.cut.result import Cell

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
NO_NEAR_MISS = "No one row or value was found to cause it, so every row that was read is kept."


def explain(
    near_miss: NearMiss | None, rows: Rows, catalog: Catalog, failing: Played, well: Played | None
) -> tuple[str, list[Cell]]:
    """`rows` are the recorded ones. It names tables and columns, and no value but the schema's own words."""
    if near_miss is None or well is None:
        return NO_NEAR_MISS, []
    answers = f"it answers {well.statuses[-1]}" + (" in full" if failing.statuses[-1:] == well.statuses[-1:] else "")
    if isinstance(near_miss, Fill | Swap):
        changed = near_miss.changed(rows)
        subject = (
            f"a row of {near_miss.table} has"
            if len(changed) == 1
            else f"{_number(len(changed))} rows of {near_miss.table} have"
        )
        return f"Fails when {subject} {_fault(near_miss)}, {answers}.", _cells(
            changed, [near_miss.column], rows, catalog
        )
    table = near_miss.row.table
    for column in _conditions(table, catalog, failing):
        value = rows[near_miss.row][column]
        alike = [
            each for each, row in rows.items() if each.table == table and value is not None and row[column] == value
        ]
        if len(alike) > 1:
            those = f"{_number(len(alike))} rows of {table}{_whose(alike, column, rows, catalog, failing)}"
            sentence = f"Fails when {those} have the same {column}. With {_number(len(alike) - 1)}, {answers}."
            return sentence, _cells(alike, [column], rows, catalog)
    return f"Fails with one row of {table}. Without it, {answers}.", _cells(
        [near_miss.row], list(catalog.tables[table].key), rows, catalog
    )


def _fault(change: Fill | Swap) -> str:
    if isinstance(change, Fill):
        return f"no {f'{change.member} in ' if change.member else ''}{change.column}. With one"
    if change.value is None:
        return f"a value for {change.column}. With none"
    return f"an unusual value for {change.column}. With a usual one"


def _conditions(table: str, catalog: Catalog, failing: Played) -> list[str]:
    """The table's columns, beginning with the foreign keys and those by which the last statement chose its rows."""
    own = catalog.tables[table]
    last = _last_statement(table, failing)
    chosen = set(re.findall(r"\w+", re.split(r"(?i)\b(?:where|on)\b", last, maxsplit=1)[-1]))
    linked = {column for link in own.links for column in link.columns}
    telling = [
        name for name, kind in own.columns.items() if name in linked or name in chosen or (not last and kind == "text")
    ]
    return sorted(
        telling, key=lambda name: (name not in chosen, name not in linked, own.columns[name] in ("bool", "choice"))
    )


def _whose(alike: list[RowId], column: str, rows: Rows, catalog: Catalog, failing: Played) -> str:
    """Two addresses are no fault where two default ones are, so the flags that the statement asked for are named."""
    table = catalog.tables[alike[0].table]
    where = re.search(r"(?is)\bwhere\b(.*?)(\b(order|group) by\b|$)", _last_statement(table.name, failing))
    asked = set(re.findall(r"\w+", where[1] if where else "")) - {column}
    shared = [
        f"{name} is {str(value).lower() if kind == 'bool' else value}"
        for name, kind in table.columns.items()
        if name in asked and kind in ("bool", "choice") and (value := rows[alike[0]][name]) is not None
        if all(rows[each][name] == value for each in alike)
    ]
    return f" whose {' and '.join(shared)}" if shared else ""


def _last_statement(table: str, failing: Played) -> str:
    return next((each.sql for each in reversed(failing.statements) if table in each.tables), "")


def _cells(identities: list[RowId], columns: list[str], rows: Rows, catalog: Catalog) -> list[Cell]:
    return [
        Cell(each.table, {name: rows[each][name] for name in catalog.tables[each.table].key}, column)
        for each in identities
        for column in columns
    ]


def _number(count: int) -> str:
    return NUMBERS[count] if count < len(NUMBERS) else f"{count:,}"
