"""A SQLite file as plain rows, and back. A file is always written from nothing, so no deleted byte survives in it."""

import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from faultcap.errors import InvalidFile, LimitExceeded, Refusal
from faultcap.limits import limit, setting

MAGIC = b"SQLite format 3\0"
JOURNAL_FLAGS = slice(18, 20)
PRAGMAS = ("user_version", "application_id")
INDEXES_OTHER_ROWS = re.compile(r"""\busing\s+fts[45]\s*\(.*\bcontent\s*=\s*(''|""|)""", re.I | re.S)
HOLDS_NO_ROWS = re.compile(r"\busing\s+(fts5vocab|fts4aux|fts3tokenize|dbstat)\b", re.I)

Row = tuple[Any, ...]


class Link(NamedTuple):
    """A foreign key, by the places of its columns."""

    columns: tuple[int, ...]
    parent: str
    parent_columns: tuple[int, ...]


@dataclass(frozen=True)
class Table:
    name: str
    sql: str
    columns: list[str]
    rows: list[Row]
    links: list[Link]


@dataclass(frozen=True)
class Database:
    tables: list[Table]
    other_sql: list[str]
    """Indexes, views and triggers. They are made after the rows are in, so no trigger fires."""
    sequences: list[Row]
    pragmas: dict[str, int]
    broken_links: int

    @property
    def row_count(self) -> int:
        return sum(len(table.rows) for table in self.tables)


def require_size(size: int, source: str) -> None:
    if size > limit("imported_base_bytes"):
        raise LimitExceeded(
            f"{source} is larger than {limit('imported_base_bytes'):,} bytes. Delete rows from a copy and VACUUM it, "
            f"or raise {setting('imported_base_bytes')}."
        )


def uses_wal(data: bytes) -> bool:
    return data[JOURNAL_FLAGS] == b"\2\2"


def bytes_of(path: Path) -> bytes:
    """A database on this machine, with the changes that are still in its write-ahead log."""
    require_size(path.stat().st_size, str(path))
    if not Path(f"{path}-wal").exists():
        return path.read_bytes()
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            return _without_wal(connection.serialize())
    except sqlite3.Error as error:
        raise _unreadable(str(path), error) from None


def read(data: bytes, source: str) -> Database:
    require_size(len(data), source)
    if not data.startswith(MAGIC):
        raise InvalidFile(
            source, "this is not a SQLite database. Give the database file itself, not a dump or archive."
        )
    try:
        with _connection() as connection:
            connection.deserialize(_without_wal(data))
            return _contents(connection)
    except (sqlite3.Error, UnicodeError) as error:
        raise _unreadable(source, error) from None


def write(database: Database) -> bytes:
    making = "the schema"
    try:
        with _connection() as connection:
            for table in database.tables:
                making = f"the table {table.name}"
                _write_table(connection, table)
            making = "the indexes, views and triggers"
            _write_rest(connection, database)
            if _broken_links(connection) > database.broken_links:
                raise sqlite3.IntegrityError("a foreign key would lose its row")
            return connection.serialize()
    except (sqlite3.Error, OverflowError) as error:
        raise Refusal(
            f"SQLite refused {making} of the new database ({error}). If a sanitized value breaks a constraint, "
            "treat that column as plain, or remove the constraint from a copy.",
            code="database_not_rebuilt",
        ) from None


def _without_wal(data: bytes) -> bytes:
    """A database in memory cannot have a write-ahead log."""
    return data[: JOURNAL_FLAGS.start] + b"\1\1" + data[JOURNAL_FLAGS.stop :]


def _unreadable(source: str, error: Exception) -> InvalidFile:
    return InvalidFile(source, f"SQLite cannot read it ({error}). Make a fresh copy with VACUUM INTO.")


@contextmanager
def _connection() -> Iterator[sqlite3.Connection]:
    """The schema's SQL is not trusted: it gets no other file, and a limited time."""
    deadline = time.monotonic() + limit("run_seconds")
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limit("imported_base_bytes"))
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        yield connection


def _contents(connection: sqlite3.Connection) -> Database:
    listed = {name: (kind, keyed) for _, name, kind, _, keyed, _ in connection.execute("pragma main.table_list")}
    schema = connection.execute(
        "select type, name, sql from sqlite_master where sql not null order by rowid"
    ).fetchall()
    own = {
        name: sql
        for kind, name, sql in schema
        if kind == "table" and listed[name][0] != "shadow" and not name.startswith("sqlite_")
    }
    columns = {name: _columns(connection, name, without_rowid=listed[name][1]) for name in own}
    tables = [
        Table(name, sql, columns[name], _rows(connection, name, sql, columns[name]), _links(connection, name, columns))
        for name, sql in own.items()
    ]
    has_sequences = "sqlite_sequence" in listed
    return Database(
        tables=tables,
        other_sql=[sql for kind, _, sql in schema if kind != "table"],
        sequences=connection.execute("select name, seq from sqlite_sequence").fetchall() if has_sequences else [],
        pragmas={name: connection.execute(f"pragma {name}").fetchone()[0] for name in PRAGMAS},
        broken_links=_broken_links(connection),
    )


def _columns(connection: sqlite3.Connection, table: str, *, without_rowid: bool) -> list[str]:
    """Those that can be written. A row keeps its rowid, which an application or a search index may refer to."""
    found = connection.execute("select name, upper(type), pk from pragma_table_xinfo(?) where not hidden", [table])
    declared = found.fetchall()
    names = [name for name, _, _ in declared]
    named = [kind for _, kind, key in declared if key] == ["INTEGER"] or "rowid" in map(str.lower, names)
    return names if without_rowid or named else ["rowid", *names]


def _rows(connection: sqlite3.Connection, table: str, sql: str, columns: list[str]) -> list[Row]:
    if INDEXES_OTHER_ROWS.search(sql) or HOLDS_NO_ROWS.search(sql):
        return []
    return connection.execute(f"select {', '.join(map(_quoted, columns))} from {_quoted(table)}").fetchall()


def _links(connection: sqlite3.Connection, table: str, columns: dict[str, list[str]]) -> list[Link]:
    tables = {name.lower(): name for name in columns}
    keys = defaultdict(list)
    for number, parent, own, theirs in connection.execute(
        'select id, "table", "from", "to" from pragma_foreign_key_list(?) order by id, seq', [table]
    ):
        keys[number, tables.get(parent.lower())].append((own, theirs))
    links = []
    for (_, parent), pairs in keys.items():
        if parent is None:
            continue
        primary = connection.execute("select name from pragma_table_info(?) where pk order by pk", [parent])
        wanted = [theirs for _, theirs in pairs if theirs] or [name for (name,) in primary]
        mine, theirs = _places([own for own, _ in pairs], columns[table]), _places(wanted, columns[parent])
        if len(mine) == len(theirs) == len(pairs):
            links.append(Link(mine, parent, theirs))
    return links


def _places(names: list[str], columns: list[str]) -> tuple[int, ...]:
    lower = [column.lower() for column in columns]
    return tuple(lower.index(name.lower()) for name in names if name.lower() in lower)


def _write_table(connection: sqlite3.Connection, table: Table) -> None:
    connection.execute(table.sql)
    if table.rows:
        columns, marks = ", ".join(map(_quoted, table.columns)), ", ".join("?" * len(table.columns))
        connection.execute("begin")
        # `or abort` overrides an ON CONFLICT clause, which would drop a row in silence.
        connection.executemany(f"insert or abort into {_quoted(table.name)} ({columns}) values ({marks})", table.rows)
        connection.execute("commit")


def _write_rest(connection: sqlite3.Connection, database: Database) -> None:
    for sql in database.other_sql:
        connection.execute(sql)
    for table in database.tables:
        index = INDEXES_OTHER_ROWS.search(table.sql)
        if index and not index[1]:
            connection.execute(f"insert into {_quoted(table.name)} ({_quoted(table.name)}) values ('rebuild')")
    if database.sequences:
        connection.execute("delete from sqlite_sequence")
        connection.executemany("insert into sqlite_sequence values (?, ?)", database.sequences)
    for name, value in database.pragmas.items():
        connection.execute(f"pragma {name} = {value:d}")


def _broken_links(connection: sqlite3.Connection) -> int:
    try:
        return int(connection.execute("select count(*) from pragma_foreign_key_check").fetchone()[0])
    except sqlite3.OperationalError:
        # A key that names no unique columns: SQLite checks nothing then, and neither does the application's copy.
        return 0


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
