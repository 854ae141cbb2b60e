"""Finds the near miss, and shrinks the rows only as far as both the failure and the near miss allow."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass

from faultcap.cut.catalog import RowId, Rows, Ties
from faultcap.cut.near_misses import Candidates, Fill, NearMiss, Remove, Swap, without
from faultcap.cut.outcomes import Played
from faultcap.cut.playing import Replayer
from faultcap.cut.reproducing import Settled, settled
from faultcap.search.bisection import Removal, remove_most
from faultcap.search.runs import Stopped

ROWS_TO_REMOVE = 12
FEW_ROWS = 5
REFUSALS_FOR_A_TABLE = 25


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
        self._candidates = Candidates(replayer, first, standard)

    def run(self) -> Shrunk:
        # A null comes first. Shrinking would drop its row, since a row that is missing fails in the same way.
        found = self._by_changing(self._candidates.fills()) or self._from_the_core()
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

    def _by_changing(self, changes: Iterable[Fill | Swap]) -> Shrunk | None:
        ties = Ties(self._catalog, self._all)
        for change in changes:
            well = self._replayer.play(change.applied(self._all, ties), bound=self._first.bound, past_sign_in=True)
            if isinstance(change, Swap) and not _goes_on_from(self._first.played, well):
                continue  # It only steers the request past the place where it fails.
            if well.is_well and _reads_the_same(self._first.played, well):
                rows = self._replayer.rows | self._all
                if self._replayer.play(rows).fails:
                    return Shrunk(rows, change, well)
        return None

    def _from_the_core(self) -> Shrunk | None:
        def fails_truly(rows: Rows) -> bool:
            played = self._replayer.play(rows)
            return played.fails and not self._replayer.doubts(played)

        core = self._fewest(self._all, fails_truly)
        found = self._by_removing(core)
        needed = Counter(each.table for each in self._loose(core))
        if found and found.near_miss and 1 < needed[found.near_miss.table] <= FEW_ROWS:
            return found
        # Unless a few rows fail together, a value of theirs, or of a row that they refer to, says more.
        return self._by_changing(self._candidates.swaps(core)) or found

    def _by_removing(self, core: Rows) -> Shrunk | None:
        follower, ties, best = self._replayer.follower, Ties(self._catalog, self._all), None
        for row in self._removals(core):
            # The good answer may need rows that the failing run never got to, but not those that it is well without.
            rivals = ties.with_children(each for each in self._all if each.table == row.table and each not in core)
            found = self._well_without(Remove(row), without(self._all, rivals) if follower else core, rivals, ties)
            if found and found.well and (best is None or _reach(found.well) > _reach(best.well)):
                best = found
            if best and best.well and follower and _goes_on_from(self._first.played, best.well):
                break
        return best

    def _removals(self, core: Rows) -> list[RowId]:
        """Those that take the fewest others with them come first, and then those of the table that was read last."""
        ties = Ties(self._catalog, core)
        last = self._candidates.last_read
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
            found = settled(self._replayer, removal.applied(rows, ties), self._first.bound, is_near_miss=True)
        finally:
            if follower:
                follower.excluded = lambda _: False
        rows = found.rows | rows
        return Shrunk(rows, removal, found.played) if found.played.is_well and self._replayer.play(rows).fails else None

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
            fewer = without(rows, ties.with_children(some))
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


def _reads_the_same(failing: Played, well: Played) -> bool:
    """A value that merely hides its row from the query explains nothing."""
    reads = (each for each in failing.statements if each.kind == "read" and not each.error)
    counts = {(each.sql, repr(each.values)): each.rows for each in reads}
    return all(
        counts.get((each.sql, repr(each.values)), each.rows) == each.rows
        for each in well.statements
        if each.kind == "read"
    )


def _reach(played: Played | None) -> int:
    return len({each.sql for each in played.statements}) if played else 0


def _goes_on_from(failing: Played, well: Played) -> bool:
    return {each.sql for each in failing.statements[-1:]} <= {each.sql for each in well.statements}
