"""PostgreSQL."""

import math
import sys
from contextlib import ExitStack, closing
from typing import Any

import psycopg

from faultcap.runner.databases.engine import USER, Server, Table
from faultcap.runner.databases.rows import named_rows
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.network import HOST, Network
from faultcap.spec.target import Command, Ready, Service
from faultcap.sql import table_name

PORT = 5432
SETTINGS = {
    "listen_addresses": "",
    "unix_socket_directories": ".",
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "min_wal_size": "2MB",
    "max_wal_size": "32MB",
    "timezone": "UTC",
    # An order may lead into a deadlock on purpose, and need not wait the usual second for its end.
    "deadlock_timeout": "100ms",
    # The log of an error quotes rows and statements. The tap journals the error itself.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_checkpoints": "off",
}
TABLES = """
select n.nspname, c.relname, c.oid::regclass::text, c.relkind = 'r',
       array(select attname::text from pg_index, unnest(indkey) with ordinality as k(number, place), pg_attribute
             where indrelid = c.oid and indisprimary and attrelid = c.oid and attnum = number order by place)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p') and not c.relispartition and c.relpersistence <> 't'
  and n.nspname not in ('pg_catalog', 'information_schema')
order by 1, 2
"""


class Postgres(Server):
    scheme = "postgresql"
    socket_name = f".s.PGSQL.{PORT}"
    program_name = "postgres"
    errors = psycopg.Error

    def service(self) -> Service:
        locale = "C.UTF-8" if sys.platform == "linux" else "C"
        make: Command = ["initdb", "-D", self.folder, "-U", USER, "-A", "trust", "-E", "UTF8", f"--locale={locale}"]
        return Service(
            prepare=[[*make, "--no-sync", "--wal-segsize=1"]],
            start=["postgres", "-D", self.folder, "-p", PORT, *(f"--{key}={to}" for key, to in SETTINGS.items())],
            ready=Ready(log="ready to accept connections", within="2m"),
        )

    def create(self) -> None:
        if self.name != "postgres":
            with self.explained(), self.open("postgres") as connection:
                connection.execute(f'create database "{self.name}"')

    def open(self, database: str | None = None) -> Any:
        return psycopg.connect(**self._address(database), autocommit=True, options="-c lock_timeout=10s")

    def query(self, query: str, timeout: float) -> list[Any]:
        return _read(self._address(), query, timeout)

    def tables(self) -> list[Table]:
        return [
            Table(table_name(schema, name), key, f"only {reference}" if is_plain else reference)
            for schema, name, reference, is_plain, key in self.fetch(TABLES)
        ]

    def rows(self, table: Table, most: int) -> list[str]:
        return [row for (row,) in self.fetch(f"select to_jsonb(t.*)::text from {table.reference} t limit {most}")]

    def waiting(self) -> set[int]:
        return {pid for (pid,) in self.fetch("select pid from pg_locks where not granted")}

    def _address(self, database: str | None = None) -> dict[str, Any]:
        return {"host": self.socket_folder, "port": PORT, "user": USER, "dbname": database or self.name} | _PLAINLY


_PLAINLY = {"gssencmode": "disable", "client_encoding": "utf8"}


def read_postgres(address: str, query: str, timeout: float, network: Network) -> list[Any]:
    """For a probe that gives an address of its own."""
    try:
        with ExitStack() as stack:
            settings: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(address)
            if settings.get("host") in (HOST, "localhost"):
                port = stack.enter_context(network.way_in(int(settings.get("port", PORT)), timeout))
                settings |= {"hostaddr": HOST, "port": port, "sslmode": "disable"}
            return _read(settings | _PLAINLY, query, timeout)
    except psycopg.Error as error:
        raise _said(error) from None
    except OSError as error:
        raise WorkspaceError(f"PostgreSQL cannot be reached: {error.strerror or error}.") from None


def _read(settings: dict[str, Any], query: str, timeout: float) -> list[Any]:
    settings = settings | {
        "connect_timeout": math.ceil(timeout),
        "options": f"{settings.get('options', '')} -c statement_timeout={math.ceil(timeout * 1000)}"
        " -c default_transaction_read_only=on -c timezone=UTC",
    }
    try:
        # Closed without a commit. `stream` takes one statement only, so the query cannot end its transaction.
        with closing(psycopg.connect(**settings)) as connection:
            cursor = connection.cursor()
            with closing(cursor.stream(query.encode())) as rows:  # type: ignore[type-var]
                return named_rows(lambda: [column.name for column in cursor.description or ()], rows)
    except psycopg.Error as error:
        raise _said(error) from None


def _said(error: Exception) -> WorkspaceError:
    return WorkspaceError(f"PostgreSQL says: {str(error).strip().splitlines()[0].rstrip('.')}.")
