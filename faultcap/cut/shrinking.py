"""Finds the near miss, and shrinks the rows only as far as both the failure and the near miss allow."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from faultcap.cut.catalog import RowId, Rows, Ties
from faultcap.cut.outcomes import Played
from faultcap.cut.playing import Replayer
from faultcap.cut.reproducing import Settled, settled
from faultcap.search.bisection import Removal, remove_most
from faultcap.search.runs import Stopped

COLUMNS_TO_FILL = 16
MEMBERS_TO_FILL = 8
ROWS_TO_COMPARE = 20
FEWEST_WITH_A_MEMBER = 3
ROWS_TO_REMOVE = 12
REFUSALS_FOR_A_TABLE = 25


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
        return _without(rows, ties.with_children([self.row]))

    def changed(self, rows: Rows) -> list[RowId]:
        return [self.row] if self.row in rows else []


NearMiss = Fill | Remove


@dataclass
class Shrunk:
    rows: Rows
    near_miss: NearMiss | None
    well: Played | None = None
    """The near miss's run."""


class Shrinker:
    def __init__(self, replayer: Replayer, first: Settled, standard: Rows) -> None:
        self._replayer = replayer
        self._catalog = replayer.catalog
        self._first = first
        self._standard = standard
        self._all = first.rows | standard

    def run(self) -> Shrunk:
        # A null comes first. Shrinking would drop its row, since a row that is missing fails in the same way.
        found = self._by_filling() or self._by_removing()
        if found is None:
            return Shrunk(self._all, None)
        assert found.near_miss
        assert found.well
        near_miss, ties = found.near_miss, Ties(self._catalog, found.rows)

        shown = {each.sql for each in found.well.statements if near_miss.table in each.tables} & found.well.course[1]

        def both_hold(rows: Rows) -> bool:
            if not near_miss.changed(rows) or not self._replayer.play(rows).fails:
                return False
            well = self._replayer.play(near_miss.applied(rows, ties), past_sign_in=True)
            # The near miss must still show the rows that it differs in, as a fixed build will.
            return well.is_well and shown <= well.course[1]

        found.rows = self._fewest(found.rows, both_hold, self._needed_by(near_miss, found.rows))
        return found

    def _needed_by(self, near_miss: NearMiss, rows: Rows) -> list[RowId]:
        if isinstance(near_miss, Remove):
            return [near_miss.row]
        changed = near_miss.changed(rows)
        return changed if len(changed) == 1 else []

    def _by_filling(self) -> Shrunk | None:
        ties = Ties(self._catalog, self._all)
        for fill in chain(self._fills(), islice(self._member_fills(), MEMBERS_TO_FILL)):
            well = self._replayer.play(fill.applied(self._all, ties), bound=self._first.bound, past_sign_in=True)
            if well.is_well and _reads_the_same(self._first.played, well):
                rows = self._replayer.rows | self._all
                if self._replayer.play(rows).fails:
                    return Shrunk(rows, fill, well)
        return None

    def _fills(self) -> list[Fill]:
        """The columns that are null in few rows come first, and then those that were read last."""
        recorded = [identity for identity in self._all if identity not in self._standard]
        sizes = Counter(identity.table for identity in recorded)
        nulls = Counter(
            (each.table, name) for each in recorded for name, value in self._all[each].items() if value is None
        )
        ranked = []
        for (table, column), count in nulls.items():
            mentions = [index for index, each in enumerate(self._first.played.statements) if table in each.tables]
            value = self._value_for(table, column)
            if value is not None and (mentions or not self._replayer.follower):
                ranked.append(((count / sizes[table], -max(mentions, default=0)), Fill(table, column, value)))
        return [fill for _, fill in sorted(ranked, key=lambda entry: entry[0])[:COLUMNS_TO_FILL]]

    def _member_fills(self) -> Iterator[Fill]:
        """What most of a column's JSON objects have is the application's word, and so can be named."""
        recorded = {identity: row for identity, row in self._all.items() if identity not in self._standard}
        last = {table: index for index, each in enumerate(self._first.played.statements) for table in each.tables}
        columns = {
            (each.table, name) for each, row in recorded.items() for name in row if _members(row[name]) is not None
        }
        for table, column in sorted(columns, key=lambda each: (-last.get(each[0], -1), each)):
            some = self._replayer.subject.source.rows(self._catalog.tables[table], most=ROWS_TO_COMPARE)
            held = [
                pair for row in some.values() for pair in (_members(row[column]) or {}).items() if pair[1] is not None
            ]
            for name, count in Counter(name for name, _ in held).items():
                fill = Fill(table, column, dict(held)[name], name)
                if count >= max(FEWEST_WITH_A_MEMBER, len(some) / 2) and name.isidentifier() and fill.changed(recorded):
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

    def _by_removing(self) -> Shrunk | None:
        follower = self._replayer.follower

        def fails_truly(rows: Rows) -> bool:
            return self._replayer.play(rows).fails and not self._replayer.doubts()

        core = self._fewest(self._all, fails_truly)
        ties, best = Ties(self._catalog, self._all), None
        for row in self._removals(core):
            # The good answer may need rows that the failing run never got to, but not those that it is well without.
            rivals = ties.with_children(each for each in self._all if each.table == row.table and each not in core)
            found = self._well_without(Remove(row), _without(self._all, rivals) if follower else core, rivals, ties)
            if found and found.well and (best is None or _reach(found.well) > _reach(best.well)):
                best = found
            if best and best.well and follower and _goes_on_from(self._first.played, best.well):
                break
        return best

    def _removals(self, core: Rows) -> list[RowId]:
        """Those that take the fewest others with them come first, and then those of the table that was read last."""
        ties = Ties(self._catalog, core)
        last = {table: index for index, each in enumerate(self._first.played.statements) for table in each.tables}
        sizes = Counter(each.table for each in self._loose(core))
        return sorted(
            self._loose(core),
            key=lambda each: (len(ties.with_children([each])), sizes[each.table] == 1, -last.get(each.table, -1)),
        )[:ROWS_TO_REMOVE]

    def _well_without(self, removal: Remove, rows: Rows, rivals: Set[RowId], ties: Ties) -> Shrunk | None:
        follower, gone = self._replayer.follower, ties.with_children([removal.row])
        if follower:
            follower.excluded = lambda each: (
                each in gone or each in rivals or (each.table == removal.row.table and each not in self._all)
            )
        try:
            without = settled(self._replayer, removal.applied(rows, ties), self._first.bound, is_near_miss=True)
        finally:
            if follower:
                follower.excluded = lambda _: False
        rows = without.rows | rows
        return (
            Shrunk(rows, removal, without.played)
            if without.played.is_well and self._replayer.play(rows).fails
            else None
        )

    def _loose(self, rows: Rows, needed: Sequence[RowId] = ()) -> list[RowId]:
        """The rows that may go, each after those that it refers to."""
        ties = Ties(self._catalog, rows)
        staying = ties.with_parents([*self._standard, *(self._replayer.pinned & rows.keys()), *needed])
        return ties.parents_first(each for each in rows if each not in staying)

    def _fewest(self, rows: Rows, holds: Callable[[Rows], bool], needed: Sequence[RowId] = ()) -> Rows:
        """Table by table, since a row may be able to go only together with the one that it refers to."""
        ties, refused = Ties(self._catalog, rows), set[frozenset[RowId]]()

        def remove(some: Iterable[RowId]) -> bool:
            nonlocal rows
            fewer = _without(rows, ties.with_children(some))
            if len(fewer) < len(rows) and (frozenset(fewer) in refused or not holds(fewer)):
                refused.add(frozenset(fewer))
                return False
            rows = fewer
            return True

        def by_table() -> list[list[RowId]]:
            tables: dict[str, list[RowId]] = {}
            for identity in self._loose(rows, needed):
                tables.setdefault(identity.table, []).append(identity)
            return sorted(tables.values(), key=len, reverse=True)

        def bisect(members: list[RowId]) -> None:
            most = len(refused) + REFUSALS_FOR_A_TABLE

            def attempt(removals: Sequence[Removal]) -> int | None:
                if len(refused) > most:
                    raise Stopped("budget_spent")
                return 0 if remove(members[index] for index in removals[0]) else None

            with suppress(Stopped):  # Most of these may be needed only until another table has shrunk.
                remove_most(len(members), lambda index: (), attempt, jobs=1)

        remove(self._loose(rows, needed))
        before = len(rows) + 1
        while len(rows) < before:
            before = len(rows)
            for members in [members for members in by_table() if not remove(members)]:
                bisect([each for each in members if each in rows])
        return rows


PLAIN_VALUES: Mapping[str, Any] = {
    "int": 1,
    "text": "text",
    "number": "1",
    "bool": False,
    "time": "2020-01-01 00:00:00",
}


def _members(cell: Any) -> dict[str, Any] | None:
    """None unless it is the text of a JSON object."""
    if isinstance(cell, str) and cell.startswith("{"):
        with suppress(ValueError, RecursionError):
            return dict(json.loads(cell))
    return None


def _without(rows: Rows, gone: Set[RowId]) -> Rows:
    return {identity: row for identity, row in rows.items() if identity not in gone}


def _reads_the_same(failing: Played, well: Played) -> bool:
    """A value that merely hides its row from the query explains nothing."""
    counts = {(each.sql, repr(each.values)): each.rows for each in failing.statements if each.kind == "read"}
    return all(
        counts.get((each.sql, repr(each.values)), each.rows) == each.rows
        for each in well.statements
        if each.kind == "read"
    )


def _reach(played: Played | None) -> int:
    return len({each.sql for each in played.statements}) if played else 0


def _goes_on_from(failing: Played, well: Played) -> bool:
    return {each.sql for each in failing.statements[-1:]} <= {each.sql for each in well.statements}
