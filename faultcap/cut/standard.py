"""Tells the rows that the build's own migrations make from recorded ones, by running those on an empty database."""

import re
from collections import defaultdict
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from faultcap.cut.catalog import Catalog, RowId, Rows, Table, Ties
from faultcap.cut.playing import Subject
from faultcap.cut.sources.opening import reader_of
from faultcap.errors import Refusal
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.runner import Runner
from faultcap.search.passes.rows import SCHEMA_HISTORY
from faultcap.spec.dataset import Row

MOST_ROWS = 5000
"""A table that is larger in the source is looked at only where its keys are the migrations' own."""
SET_BY_EACH_INSTALLATION = ("int", "bool", "time", "uuid", "choice")


class Standard:
    def __init__(self, runner: Runner, subject: Subject) -> None:
        self._catalog: Catalog = subject.source.catalog
        self._source = subject.source
        self._made: dict[str, Rows] = {}
        self._values: dict[tuple[str, str], set[str]] = defaultdict(set)
        with runner.workspace(replace(subject.recipe, clock=None), subject.answers, subject.cancel) as (system, _):
            try:
                system.services.create()
                system.services.migrate()
                system.services.prepare()
            except WorkspaceError:
                return  # Some builds cannot start from nothing. All rows then count as recorded.
            engine = system.databases.engines[subject.database]
            if engine.database.path and not (engine.workspace / engine.database.path).exists():
                return
            with closing(reader_of(engine)) as reader:
                self._made = {
                    name: rows
                    for name, table in reader.catalog.tables.items()
                    if (rows := reader.rows(table, most=MOST_ROWS))
                }
        for name, rows in self._made.items():
            for row in rows.values():
                for column, value in row.items():
                    self._values[name, column].add(str(value))

    def is_public(self, table: str, column: str, value: Any) -> bool:
        return str(value) in self._values.get((table, column), ())

    def rows(self) -> Rows:
        """As the source has them, since its other rows refer to them by its own ids."""
        found: Rows = {}
        for name, table in self._catalog.tables.items():
            if _is_history(table):
                found |= self._source.rows(table, most=MOST_ROWS)
            elif name in self._made:
                rows = self._source.rows(table, most=2 * len(self._made[name]) + 100)
                if table.primary and all(len(each.key) == len(table.key) for each in self._made[name]):
                    rows |= self._source.rows_with(table, table.key, [each.key for each in self._made[name]])
                found |= {identity: row for identity, row in rows.items() if self._is_standard(table, row)}
        # One that refers to a recorded row is recorded too.
        linked = {(child, link) for child, link, _ in self._catalog.references(found)}
        loose = [
            identity
            for identity, row in found.items()
            for link in self._catalog.tables[identity.table].links
            if all(row[column] is not None for column in link.columns) and (identity, link) not in linked
        ]
        recorded: set[RowId] = Ties(self._catalog, found).with_children(loose)
        return {identity: row for identity, row in found.items() if identity not in recorded}

    def _is_standard(self, table: Table, row: Row) -> bool:
        def fits(column: str, value: Any) -> bool:
            is_own = table.columns[column] in SET_BY_EACH_INSTALLATION or value is None or UUID.fullmatch(str(value))
            return bool(is_own) or self.is_public(table.name, column, value)

        texts = any(kind == "text" for kind in table.columns.values())
        # Without any text to go by, only links make it more than a row of somebody's numbers.
        return all(fits(*cell) for cell in row.items()) and (texts or all(map(table.is_structure, row)))

    def require_known_history(self) -> None:
        for name, table in self._catalog.tables.items():
            if not _is_history(table) or name not in self._made:
                continue
            rows = self._source.rows(table, most=MOST_ROWS)
            if not rows:
                continue
            latest = rows[max(rows, key=lambda each: each.key if table.primary else (each.copy,))]
            for column, value in latest.items():
                if (
                    re.search(r"name|version|script", column, re.I)
                    and value is not None
                    and not self.is_public(name, column, value)
                ):
                    raise Refusal(
                        f"The source's schema is newer than the build, which lacks its migration {value}. "
                        "Cut with the build that the source belongs to.",
                        code="source_is_newer",
                    )


UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def _is_history(table: Table) -> bool:
    return (
        bool(SCHEMA_HISTORY.search(table.name)) and not table.links and not re.search(r"(?i)[a-z]migration", table.name)
    )
