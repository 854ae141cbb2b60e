"""What one run changed: each probe's rows before and after its steps, its tables, and the calls that it made."""

from typing import Any

import msgspec

from faultcap.judge.compare import canonical
from faultcap.judge.compare.diff import RowDiff, diff_keyed
from faultcap.judge.progress import after_setup
from faultcap.spec.journal import ChangesRead, Effect, Journal, StatementRan, TableChanges
from faultcap.spec.observations import Observations, effect_row


class ProbeChange(msgspec.Struct, frozen=True):
    probe: str
    before: int | None
    after: int | None
    rows: list[RowDiff] = []
    """Side A is the state before, so `only_in_b` is a row that the steps added."""
    not_measured: str | None = None
    """Why there is no diff. No rows and no reason means that nothing changed."""


class Call(msgspec.Struct, frozen=True):
    event: int
    dependency: str
    request: dict[str, Any]


class TableChange(msgspec.Struct, frozen=True):
    database: str
    table: str | None
    """None stands for the whole database, where it was not measured or nothing in it changed."""
    rows: list[RowDiff] = []
    not_measured: str | None = None


class Changes(msgspec.Struct, frozen=True, omit_defaults=True):
    state: list[ProbeChange]
    effects: list[Call]
    tables: list[TableChange] = []


def changes(journal: Journal) -> Changes:
    seen = Observations.of(journal)
    calls = [event for event in after_setup(journal) if isinstance(event, Effect)]
    return Changes(
        [
            _change(name, key, seen.before.get(name), seen.state.get(name))
            for name, key in journal.manifest.probes.items()
        ],
        [Call(call.seq, call.dependency, effect_row(call)) for call in calls],
        [each for name in journal.manifest.databases for each in _tables(journal, name)],
    )


def _tables(journal: Journal, database: str) -> list[TableChange]:
    read = next((each for each in reversed(journal.of(ChangesRead)) if each.database == database), None)
    if read is None or read.error:
        return [TableChange(database, None, not_measured=(read and read.error) or "It was not read after the steps.")]
    found = [
        TableChange(database, name, table_diff(table), table.error)
        for name, table in sorted(read.tables.items())
        if table.any
    ]
    seen = any(each.database == database for each in journal.of(StatementRan))
    silent = not seen and journal.manifest.databases[database] != "sqlite"
    return found or [TableChange(database, None, not_measured="Nothing came through its tap." if silent else None)]


def table_diff(table: TableChanges) -> list[RowDiff]:
    sides = [*table.deleted, *table.previous], [*table.inserted, *table.updated]
    before, after = (canonical.in_key_order(rows, table.key) for rows in sides)
    return diff_keyed(before, after, table.key)


def _change(probe: str, key: list[str], before: list[Any] | None, after: list[Any] | None) -> ProbeChange:
    counts = [None if rows is None else len(rows) for rows in (before, after)]
    if before is None or after is None:
        moment = "after" if after is None else "before"
        return ProbeChange(probe, counts[0], counts[1], not_measured=f"It was not read {moment} the steps.")
    tables = [canonical.in_key_order(rows, key) for rows in (before, after)]
    return ProbeChange(probe, counts[0], counts[1], diff_keyed(tables[0], tables[1], key))
