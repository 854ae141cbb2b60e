"""A SQLite file as a source."""

import sqlite3
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from faultcap.cut.catalog import Catalog, Kind, Link, Table
from faultcap.cut.sources.source import Record, Source, SourceFailed
from faultcap.runner.databases.virtual_tables import HAS_ROWS, Keeps, virtual_tables

KINDS: dict[str, Kind] = {"bool": "choice", "int": "int", "date": "time", "time": "time", "blob": "bytes"}
OWN = "name not like 'sqlite!_%' escape '!'"
ROWID_NAMES = ("rowid", "_rowid_", "oid")


class SqliteSource(Source):
    engine = "sqlite"

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            self._connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)
        except sqlite3.Error as error:
            raise SourceFailed(f"The source cannot be read: {error}.") from None
        self.execute("begin")

    def execute(self, query: str) -> list[Record]:
        try:
            return self._connection.execute(query).fetchall()
        except sqlite3.Error as error:
            # SQLite quotes a value that it cannot decode.
            raise SourceFailed(f"The source cannot be read: {str(error).partition(' with text')[0]}.") from None

    def has_effects(self, query: str) -> str | None:
        return None  # It is open for reading only, and has no tap whose statements could reach it.

    def literal(self, value: Any) -> str:
        return str(self._connection.execute("select quote(?)", [value]).fetchone()[0])

    def cell(self, kind: Kind, raw: Any) -> Any:
        """A column's type binds no value here."""
        return {"hex": raw.hex()} if isinstance(raw, bytes) else raw

    @cached_property
    def _virtual(self) -> dict[str, Keeps]:
        return virtual_tables(self.execute)

    def read_catalog(self) -> Catalog:
        tables = {}
        names = [name for (name,) in self.execute(f"select name from pragma_table_list where type = 'table' and {OWN}")]
        for name in sorted(names + [name for name, keeps in self._virtual.items() if keeps in HAS_ROWS]):
            table = tables[name] = Table(name, self.name(name))
            columns = self.execute(f"select name, lower(type), pk from pragma_table_info({self.literal(name)})")
            for column, written, _ in columns:
                table.columns[column] = next((kind for word, kind in KINDS.items() if word in written), "text")
            table.primary = tuple(column for column, _, place in sorted(columns, key=lambda each: each[2]) if place)
            self._add_rowid(table)
        by_folded = {name.lower(): table for name, table in tables.items()}
        for table in tables.values():
            keys: dict[tuple[int, str], list[tuple[str, str]]] = {}
            listed = f'select id, "table", "from", "to" from pragma_foreign_key_list({self.literal(table.name)})'
            for number, parent, ours, theirs in self.execute(f"{listed} order by id, seq"):
                keys.setdefault((number, parent.lower()), []).append((ours, theirs))
            for (_, parent), pairs in keys.items():
                if found := by_folded.get(parent):
                    ours, theirs = zip(*pairs, strict=True)
                    table.links.append(Link(ours, found.name, theirs if all(theirs) else found.primary))
        return Catalog(tables)

    def _add_rowid(self, table: Table) -> None:
        """Queries and search indexes refer to rows by it, and it is the order of a query that gives none."""
        name = self.literal(table.name)
        if self._virtual.get(table.name) == "boxes":
            table.primary = tuple(table.columns)[:1]
            return
        is_declared = table.primary and not self.execute(f"select 1 from pragma_index_list({name}) where origin = 'pk'")
        if is_declared or self.execute(f"select 1 from pragma_table_list({name}) where wr"):
            return
        taken = {column for (column,) in self.execute(f"select lower(name) from pragma_table_xinfo({name})")}
        table.rowid = next((each for each in ROWID_NAMES if each not in taken), None)
        if table.rowid:
            table.columns = {table.rowid: "int", **table.columns}
            table.primary = table.primary or (table.rowid,)

    def require_copyable(self) -> None:
        for name, keeps in self._virtual.items():
            if keeps == "unreadable":
                why = "does not give back all that was put in it"
            elif keeps == "index" and not self._is_up_to_date(name):
                why = "does not match the table that it indexes"
            else:
                continue
            raise SourceFailed(
                f"The source's virtual table {name} {why}, so it cannot be copied. "
                "A failure could come of that alone, so there is no case."
            )

    def _is_up_to_date(self, index: str) -> bool:
        name = self.name(index)
        # FTS5 compares with the indexed table only if it is given a rank.
        has_rank = self.execute(
            f"select 1 from pragma_table_xinfo({self.literal(index)}) where name = 'rank' and hidden"
        )
        check = f"({name}, rank) values ('integrity-check', 1)" if has_rank else f"({name}) values ('integrity-check')"
        with closing(sqlite3.connect(":memory:")) as copy:  # The check counts as a write.
            try:
                self._connection.backup(copy)
                copy.execute(f"insert into {name} {check}")
            except sqlite3.DatabaseError:
                return False
        return True

    def _rankings(self) -> list[str]:
        """An FTS5 table may have been told how to rank its matches."""
        shadows = self.execute("select name from pragma_table_list where type = 'shadow'")
        return [
            f"INSERT INTO {self.name(name)} ({self.name(name)}, rank) VALUES ('rank', {self.literal(ranking)})"
            for name in self._virtual
            if (f"{name}_config",) in shadows
            for (ranking,) in self.execute(f"select v from {self.name(f'{name}_config')} where k = 'rank'")
        ]

    def schema(self) -> list[str]:
        shadows = "select name from pragma_table_list where type = 'shadow'"
        made = f"select sql from sqlite_master where sql is not null and {OWN} and tbl_name not in ({shadows})"
        [(version,)] = self.execute("pragma user_version")
        statements = [statement for (statement,) in self.execute(f"{made} order by type <> 'table', type, name")]
        statements += self._rankings()
        return [*statements, f"PRAGMA user_version = {version}"] if version else statements

    def close(self) -> None:
        self._connection.close()
