"""Reads a probe's rows from a database or a command. Queries cannot write, and have limits of time and size."""

import base64
import math
import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from faultcap.limits import limit, setting
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.network import HOST, Network

SQLITE_READS = frozenset(
    {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
)
SQLITE_READING_PRAGMAS = frozenset({"table_info", "table_xinfo", "table_list", "index_list", "data_version"})
SQLITE_STEPS_BETWEEN_CHECKS = 10_000
SQLITE_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/|"((?:[^"]|"")*)\"""", re.DOTALL)
LOCAL_HOSTS = (HOST, "localhost")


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
            return _rows(lambda: [column[0] for column in cursor.description], cursor)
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


def read_postgres(address: str, query: str, timeout: float, network: Network) -> list[Any]:
    import psycopg

    try:
        with ExitStack() as stack:
            settings: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(address)
            if settings.get("host") in LOCAL_HOSTS:
                port = stack.enter_context(network.way_in(int(settings.get("port", 5432)), timeout))
                settings |= {"hostaddr": HOST, "port": port, "sslmode": "disable"}
            settings |= {
                "connect_timeout": math.ceil(timeout),
                "gssencmode": "disable",
                "client_encoding": "utf8",
                "options": f"{settings.get('options', '')} -c statement_timeout={math.ceil(timeout * 1000)}"
                " -c default_transaction_read_only=on -c timezone=UTC",
            }
            # Closed without a commit. `stream` takes one statement only, so the query cannot end its transaction.
            cursor = stack.enter_context(closing(psycopg.connect(**settings))).cursor()
            rows = stack.enter_context(closing(cursor.stream(query.encode())))  # type: ignore[type-var]
            return _rows(lambda: [column.name for column in cursor.description or ()], rows)
    except psycopg.Error as error:
        raise WorkspaceError(f"PostgreSQL says: {str(error).strip().splitlines()[0].rstrip('.')}.") from None
    except OSError as error:
        raise WorkspaceError(f"PostgreSQL cannot be reached: {error.strerror or error}.") from None


def printed_json(output: bytes, shape: Any, described: str) -> Any:
    try:
        return msgspec.json.decode(output, type=shape)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise WorkspaceError(f"The command must print {described} and nothing else: {error}.") from None


def _rows(columns_of: Callable[[], list[str]], records: Iterable[Sequence[Any]]) -> list[Any]:
    rows: list[Any] = []
    columns: list[str] = []
    room = limit("body_bytes")
    for record in records:
        if not rows and len(set(columns := columns_of())) < len(columns):
            raise WorkspaceError("The query gives two columns the same name, so one would be lost. Rename one with AS.")
        rows.append(dict(zip(columns, map(_plain, record), strict=True)))
        if (room := room - len(msgspec.json.encode(rows[-1]))) < 0:
            raise WorkspaceError(
                f"The rows are larger than {limit('body_bytes')} bytes. Select fewer, or raise {setting('body_bytes')}."
            )
    return rows


def _plain(value: Any) -> Any:
    """A column's value as JSON holds it, so that a run is judged the same before and after it is stored."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal():
            return int(value) if value.is_finite() and value == int(value) else _plain(float(value))
        case bytes():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [_plain(each) for each in value]
    return msgspec.to_builtins(value, enc_hook=str)
