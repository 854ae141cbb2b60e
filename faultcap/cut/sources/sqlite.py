"""A SQLite file as a source."""

import sqlite3
from pathlib import Path
from typing import Any

from faultcap.cut.catalog import Catalog, Kind, Link, Table
from faultcap.cut.sources.source import Record, Source, SourceFailed

KINDS: dict[str, Kind] = {"bool": "choice", "int": "int", "date": "time", "time": "time", "blob": "bytes"}
OWN = "name not like 'sqlite!_%' escape '!'"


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

    def read_catalog(self) -> Catalog:
        tables = {}
        for (name,) in self.execute(f"select name from pragma_table_list where type = 'table' and {OWN} order by 1"):
            table = tables[name] = Table(name, self.name(name))
            columns = self.execute(f"select name, lower(type), pk from pragma_table_info({self.literal(name)})")
            for column, written, _ in columns:
                table.columns[column] = next((kind for word, kind in KINDS.items() if word in written), "text")
            table.primary = tuple(column for column, _, place in sorted(columns, key=lambda each: each[2]) if place)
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

    def schema(self) -> list[str]:
        shadows = "select name from pragma_table_list where type = 'shadow'"
        made = f"select sql from sqlite_master where sql is not null and {OWN} and tbl_name not in ({shadows})"
        [(version,)] = self.execute("pragma user_version")
        statements = [statement for (statement,) in self.execute(f"{made} order by type <> 'table', type, name")]
        return [*statements, f"PRAGMA user_version = {version}"] if version else statements

    def close(self) -> None:
        self._connection.close()
