"""Some of a database's rows, chosen so that every foreign key still finds its row."""

import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from faultcap.errors import Refusal
from faultcap.imported_bases.contents import Database, Row, Table
from faultcap.ties import RowTies

RANGE = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12}))?")
ROWS_MARK = "#rows="


class Rows(RowTies[int]):
    """A database's rows, numbered from 0 through all its tables, each table after those that it refers to."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.numbers: dict[str, range] = {}
        self.count = 0
        for table in _parents_first(database.tables):
            self.numbers[table.name] = range(self.count, self.count + len(table.rows))
            self.count += len(table.rows)
        super().__init__(self._references())

    def only(self, kept: Set[int]) -> Database:
        tables = [
            dataclasses.replace(table, rows=[row for number, row in self._numbered(table) if number in kept])
            for table in self.database.tables
        ]
        return dataclasses.replace(self.database, tables=tables)

    def kept_by(self, reference: str) -> set[int]:
        """The rows that a recipe's `imported_base` names: all, unless it ends in a list such as `#rows=0-4,9`."""
        _, marked, listed = reference.partition(ROWS_MARK)
        kept = set() if marked else set(range(self.count))
        for part in set(listed.split(",")) - {""}:
            if not (found := RANGE.fullmatch(part)):
                raise Refusal("After #rows= comes a list of row numbers, such as 0-4,9.", code="invalid_rows")
            kept.update(range(int(found[1]), min(int(found[2] or found[1]) + 1, self.count)))
        return kept

    def _references(self) -> Iterator[tuple[int, int]]:
        tables = {table.name: table for table in self.database.tables}
        for table in tables.values():
            for link in table.links:
                parents = self._by_key(tables[link.parent], link.parent_columns)
                for key, children in self._by_key(table, link.columns).items():
                    yield from itertools.product(children, parents.get(key, ()))

    def _numbered(self, table: Table) -> Iterable[tuple[int, Row]]:
        return zip(self.numbers[table.name], table.rows, strict=True)

    def _by_key(self, table: Table, columns: tuple[int, ...]) -> dict[tuple[str, ...], list[int]]:
        """SQLite may take 5 for '5' and a for A. Linking too many rows is safe, so those always count as equal."""
        found = defaultdict(list)
        for number, row in self._numbered(table):
            if all(row[place] is not None for place in columns):
                found[tuple(str(row[place]).lower().rstrip().removesuffix(".0") for place in columns)].append(number)
        return found


def base_id_of(reference: str) -> str:
    return reference.partition(ROWS_MARK)[0]


def reference_to(base_id: str, kept: Set[int]) -> str:
    runs = itertools.groupby(enumerate(sorted(kept)), key=lambda pair: pair[1] - pair[0])
    ranges = ([number for _, number in run] for _, run in runs)
    return base_id + ROWS_MARK + ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ranges)


def _parents_first(tables: list[Table]) -> list[Table]:
    ordered: list[Table] = []
    waiting = {table.name: table for table in tables}
    while waiting:
        ready = [
            table
            for table in waiting.values()
            if all(link.parent == table.name or link.parent not in waiting for link in table.links)
        ]
        # Tables that refer to each other go in the order in which they were made.
        ordered += [waiting.pop(table.name) for table in ready or list(waiting.values())[:1]]
    return ordered
