"""SQLite: a file in the workspace, with no server and no tap."""

import json
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from faultcap.limits import limit
from faultcap.runner.databases.engine import Engine, Table, until_all_run
from faultcap.runner.databases.rows import named_rows, plain
from faultcap.runner.databases.virtual_tables import HAS_ROWS, virtual_tables
from faultcap.runner.errors import WorkspaceError
from faultcap.spec.dataset import Tables

SQLITE_READS = frozenset(
    {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
)
SQLITE_READING_PRAGMAS = frozenset({"table_info", "table_xinfo", "table_list", "index_list", "data_version"})
SQLITE_STEPS_BETWEEN_CHECKS = 10_000
SQLITE_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/|"((?:[^"]|"")*)\"""", re.DOTALL)


class Sqlite(Engine):
    @property
    def path(self) -> Path:
        return inside(self.workspace, self.database.path or "")

    def query(self, query: str, timeout: float) -> list[Any]:
        return read_sqlite(self.path, query, timeout)

    def tables(self) -> list[Table]:
        with self._opened() as database:
            listed = "select name from pragma_table_list where type = 'table' and name not like 'sqlite!_%' escape '!'"
            key = "select name from pragma_table_info(?) where pk order by pk"
            return [
                Table(name, [column for (column,) in database.execute(key, [name])], _quoted(name))
                for (name,) in database.execute(listed).fetchall()
            ]

    def rows(self, table: Table, most: int) -> list[str]:
        with self._opened() as database:
            cursor = database.execute(f"select * from {table.reference} limit {most}")
            columns = [column[0] for column in cursor.description]
            return [json.dumps(dict(zip(columns, map(plain, row), strict=True))) for row in cursor]

    def load_schema(self, statements: list[str]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for suffix in ("", "-wal", "-shm", "-journal"):  # The build's source may ship a database of its own.
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        with self._opened("rwc") as database:
            # ATTACH and VACUUM INTO would write other files.
            database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            deadline = time.monotonic() + limit("expression_seconds")
            database.set_progress_handler(lambda: time.monotonic() > deadline, SQLITE_STEPS_BETWEEN_CHECKS)
            until_all_run(statements, database.execute, sqlite3.Error)
            database.commit()

    def put(self, rows: Tables, *, in_place_of: Iterable[str] = ()) -> None:
        with self._opened() as database:
            virtual = virtual_tables(database.execute)
        with_rows = [Table(name, [], _quoted(name)) for name, keeps in virtual.items() if keeps in HAS_ROWS]
        emptied = [table.reference for table in (*self.tables(), *with_rows) if table.name in in_place_of]
        insertions = list(self.insertions(rows, '"', with_rows))
        with self._opened("rw") as database, database:
            database.execute("begin immediate")
            triggers = database.execute("select name, sql from sqlite_master where type = 'trigger'").fetchall()
            for name, _ in triggers:
                database.execute(f"drop trigger {_quoted(name)}")
            for reference in emptied:
                database.execute(f"delete from {reference}")
            for table, columns, values in insertions:
                marks = ", ".join("?" * len(values[0]))
                into = f"into {table.reference} ({columns}) values ({marks})"
                # A virtual table takes no ON CONFLICT.
                insert = (
                    f"insert or replace {into}" if table.name in virtual else f"insert {into} on conflict do nothing"
                )
                database.executemany(insert, values)
            for index in (_quoted(name) for name, keeps in virtual.items() if keeps == "index"):
                database.execute(f"insert into {index} ({index}) values ('rebuild')")
            for _, statement in triggers:
                database.execute(statement)

    def count_from(self, counters: Mapping[str, int]) -> None:
        """SQLite hands out ids above the rows that are there."""

    @contextmanager
    def _opened(self, mode: str = "ro") -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode={mode}", uri=True)) as database:
                yield database
        except sqlite3.Error as error:
            raise WorkspaceError(f"SQLite says of {self.database.path}: {error}.") from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def inside(workspace: Path, name: str) -> Path:
    written = workspace / name
    if written.is_symlink() and not written.resolve().is_relative_to(workspace):
        raise WorkspaceError(f"{name} is a link that leads out of the workspace.")
    return written.resolve()


def read_sqlite(path: Path, query: str, timeout: float) -> list[Any]:
    if not path.is_file():
        raise WorkspaceError(f"There is no database {path.name} in the workspace.")
    deadline = time.monotonic() + timeout
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=timeout)) as database:
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limit("body_bytes"))
            # Read-only mode alone would let ATTACH and VACUUM INTO write other files.
            database.set_authorizer(_allow_reads)
            database.set_progress_handler(lambda: time.monotonic() > deadline, SQLITE_STEPS_BETWEEN_CHECKS)
            cursor = database.execute(SQLITE_QUOTED.sub(_as_name, query))
            if not cursor.description:
                raise WorkspaceError("The query is not one that gives rows.")
            return named_rows(lambda: [column[0] for column in cursor.description], cursor)
    except sqlite3.Error as error:
        if time.monotonic() > deadline:
            raise WorkspaceError(f"The query did not finish within {timeout:g} s.") from None
        hint = " A probe may only read." if "authoriz" in str(error) else ""
        if "no such column" in str(error) and '"' in query:
            hint = " Double quotes make a name; text takes single ones."
        raise WorkspaceError(f"SQLite says: {str(error).rstrip('.')}.{hint}") from None


def _as_name(quoted: re.Match[str]) -> str:
    """SQLite takes a misspelt "column" for text, and so finds no rows in silence. In backticks it is an error."""
    return quoted[0] if quoted[1] is None else "`" + quoted[1].replace('""', '"').replace("`", "``") + "`"


def _allow_reads(action: int, subject: str | None, *_: object) -> int:
    # Opening a virtual table, such as json_each, asks about the schema table. Read-only mode refuses a real change.
    allowed = (
        action in SQLITE_READS
        or (action == sqlite3.SQLITE_PRAGMA and subject in SQLITE_READING_PRAGMAS)
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
