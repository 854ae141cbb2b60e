"""The small changes to rows that may end a failure, and those to a value that are worth trying."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

from faultcap.cut.catalog import RowId, Rows, Ties, values_of
from faultcap.cut.playing import Replayer
from faultcap.cut.reproducing import Settled
from faultcap.spec.dataset import Row

COLUMNS_TO_FILL = 16
MEMBERS_TO_FILL = 8
CELLS_TO_SWAP = 16
ROWS_TO_COMPARE = 20
FEWEST_WITH_A_MEMBER = 3
FEWEST_WITH_A_CODE = 4
"""How many of the compared rows share each value, on average, in a column of codes."""
CODE = re.compile(r"[a-z][a-z_-]{0,23}|[A-Z][A-Z_-]{0,23}")
PLAIN_VALUES: Mapping[str, Any] = {
    "int": 1,
    "text": "text",
    "number": "1",
    "bool": False,
    "time": "2020-01-01 00:00:00",
}


@dataclass(frozen=True)
class Fill:
    table: str
    column: str
    value: Any
    member: str | None = None
    """If the column holds a JSON object, the member of it that is filled."""

    def applied(self, rows: Rows, ties: Ties) -> Rows:
        return rows | {
            identity: rows[identity] | {self.column: self._filled(rows[identity][self.column])}
            for identity in self.changed(rows)
        }

    def changed(self, rows: Rows) -> list[RowId]:
        return [each for each, row in rows.items() if each.table == self.table and self._lacks(row[self.column])]

    def _lacks(self, cell: Any) -> bool:
        if self.member is None:
            return cell is None
        return (members := _members(cell)) is not None and members.get(self.member) is None

    def _filled(self, cell: Any) -> Any:
        return self.value if self.member is None else json.dumps(json.loads(cell) | {self.member: self.value})


@dataclass(frozen=True)
class Remove:
    row: RowId

    @property
    def table(self) -> str:
        return self.row.table

    def applied(self, rows: Rows, ties: Ties) -> Rows:
        return without(rows, ties.with_children([self.row]))

    def changed(self, rows: Rows) -> list[RowId]:
        return [self.row] if self.row in rows else []


@dataclass(frozen=True)
class Swap:
    """A value that these rows share gives way to the one that is usual in its column."""

    table: str
    column: str
    value: Any
    holders: tuple[RowId, ...]
    code: str | None = None
    """What they hold, if it is one of the application's own words, such as a status. A fix may name it."""

    def applied(self, rows: Rows, ties: Ties) -> Rows:
        return rows | {identity: rows[identity] | {self.column: self.value} for identity in self.changed(rows)}

    def changed(self, rows: Rows) -> list[RowId]:
        return [each for each in self.holders if each in rows]


NearMiss = Fill | Remove | Swap


class Candidates:
    def __init__(self, replayer: Replayer, first: Settled, standard: Rows) -> None:
        self._replayer = replayer
        self._catalog = replayer.catalog
        self._standard = standard
        self._all = first.rows | standard
        self._recorded = {identity: row for identity, row in first.rows.items() if identity not in standard}
        self.last_read = {table: index for index, each in enumerate(first.played.statements) for table in each.tables}
        self._compared = cache(self._some_rows)

    def fills(self) -> Iterator[Fill]:
        return chain(self._column_fills(), islice(self._member_fills(), MEMBERS_TO_FILL))

    def swaps(self, core: Rows) -> list[Swap]:
        """For the values of these rows. Columns whose other rows agree most come first."""
        cells = {
            (each.table, column, values_of(row, [column])): row[column]
            for each, row in core.items()
            if each in self._recorded
            for column in self._catalog.tables[each.table].columns
            if row[column] is not None and not self._catalog.tables[each.table].is_tie(column)
        }
        ranked = []
        for (table, column, _), own in cells.items():
            others = [each[column] for each in self._compared(table)]
            counts = Counter(map(repr, others))
            usual = max(others, key=lambda each: counts[repr(each)], default=own)
            if counts[repr(own)] * 2 >= counts[repr(usual)] > 1 or usual == own:
                continue
            is_code = len(counts) * FEWEST_WITH_A_CODE <= len(others) and all(
                isinstance(each, str) and CODE.fullmatch(each) for each in (own, usual)
            )
            rank = (len(counts) * ROWS_TO_COMPARE // len(others), -self.last_read.get(table, -1))
            ranked.append((rank, table, column, own, usual, is_code))
        return [
            Swap(table, column, usual, self._holders(table, column, own), own if is_code else None)
            for _, table, column, own, usual, is_code in sorted(ranked, key=lambda entry: entry[0])[:CELLS_TO_SWAP]
        ]

    def _holders(self, table: str, column: str, value: Any) -> tuple[RowId, ...]:
        return tuple(each for each, row in self._recorded.items() if each.table == table and row[column] == value)

    def _some_rows(self, table: str) -> list[Row]:
        return list(self._replayer.subject.source.rows(self._catalog.tables[table], most=ROWS_TO_COMPARE).values())

    def _column_fills(self) -> list[Fill]:
        """The columns that are null in few rows come first, and then those that were read last."""
        sizes = Counter(identity.table for identity in self._recorded)
        nulls = Counter(
            (each.table, name) for each, row in self._recorded.items() for name, value in row.items() if value is None
        )
        ranked = []
        for (table, column), count in nulls.items():
            value = self._value_for(table, column)
            if value is not None and (table in self.last_read or not self._replayer.follower):
                ranked.append(((count / sizes[table], -self.last_read.get(table, 0)), Fill(table, column, value)))
        return [fill for _, fill in sorted(ranked, key=lambda entry: entry[0])[:COLUMNS_TO_FILL]]

    def _member_fills(self) -> Iterator[Fill]:
        """What most of a column's JSON objects have is the application's word, and so can be named."""
        columns = {
            (each.table, name)
            for each, row in self._recorded.items()
            for name in row
            if _members(row[name]) is not None
        }
        for table, column in sorted(columns, key=lambda each: (-self.last_read.get(each[0], -1), each)):
            some = self._compared(table)
            held = [pair for row in some for pair in (_members(row[column]) or {}).items() if pair[1] is not None]
            for name, count in Counter(name for name, _ in held).items():
                fill = Fill(table, column, dict(held)[name], name)
                if (
                    count >= max(FEWEST_WITH_A_MEMBER, len(some) / 2)
                    and name.isidentifier()
                    and fill.changed(self._recorded)
                ):
                    yield fill

    def _value_for(self, table: str, column: str) -> Any:
        """One that the column holds in another row, or that its foreign key could."""
        own = self._catalog.tables[table]
        kept = self._standard.keys() | self._replayer.pinned
        for link in own.links:
            if link.columns == (column,):
                parents = sorted(
                    (each for each in self._all if each.table == link.table), key=lambda each: each not in kept
                )
                return next((self._all[each][link.theirs[0]] for each in parents), None)
        held = next(
            (row[column] for each, row in self._all.items() if each.table == table and row[column] is not None), None
        )
        return held if held is not None else PLAIN_VALUES.get(own.columns[column])


def _members(cell: Any) -> dict[str, Any] | None:
    """None unless it is the text of a JSON object."""
    if isinstance(cell, str) and cell.startswith("{"):
        with suppress(ValueError, RecursionError):
            return dict(json.loads(cell))
    return None


def without(rows: Rows, gone: Set[RowId]) -> Rows:
    return {identity: row for identity, row in rows.items() if identity not in gone}
