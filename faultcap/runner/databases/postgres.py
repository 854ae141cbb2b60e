"""PostgreSQL."""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import psycopg
from psycopg.types.json import set_json_loads

from faultcap.runner.databases.engine import USER, Server, Table, until_all_run
from faultcap.runner.databases.rows import named_rows
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.network import HOST, Network
from faultcap.spec.dataset import Tables
from faultcap.spec.decimals import decode_marked
from faultcap.spec.target import Command, Ready, Service
from faultcap.sql import table_name

PORT = 5432
TAR_MARK = slice(257, 262)
ADMIN, LOADER = "faultcap_admin", "faultcap_loader"
EXTENSION = re.compile(r'CREATE EXTENSION IF NOT EXISTS "?[\w-]+"? SCHEMA (?P<schema>\w+)')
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
SERIAL_COLUMNS = """
select n.nspname, c.relname, c.oid::regclass::text, quote_ident(a.attname), d.objid::bigint
from pg_depend d join pg_class s on s.oid = d.objid and s.relkind = 'S' and d.classid = 'pg_class'::regclass
join pg_class c on c.oid = d.refobjid join pg_namespace n on n.oid = c.relnamespace
join pg_attribute a on a.attrelid = c.oid and a.attnum = d.refobjsubid
where d.deptype in ('a', 'i') and a.atttypid in (20, 21, 23)
"""


class Postgres(Server):
    dialect = "postgres"
    scheme = "postgresql"
    socket_name = f".s.PGSQL.{PORT}"
    program_name = "postgres"
    errors = psycopg.Error

    def service(self) -> Service:
        locale = "C.UTF-8" if sys.platform == "linux" else "C"
        make: Command = ["initdb", "-D", self.folder, "-U", ADMIN, "-A", "trust", "-E", "UTF8", f"--locale={locale}"]
        return Service(
            prepare=[[*make, "--no-sync", "--wal-segsize=1"]],
            start=["postgres", "-D", self.folder, "-p", PORT, *(f"--{key}={to}" for key, to in SETTINGS.items())],
            ready=Ready(log="ready to accept connections", within="2m"),
        )

    def create(self) -> None:
        with self._as(ADMIN, "template1") as admin:
            admin.execute(f"create role {USER} login superuser")
            admin.execute(f"create role {LOADER} login in role {USER}")
            admin.execute(f"alter role {LOADER} set session_replication_role = replica")
            admin.execute(
                "drop database postgres"
            )  # Every run copies the server's files, and this is a quarter of them.
        self.add_database()

    def add_database(self) -> None:
        with self._as(ADMIN, "template1") as admin:
            admin.execute(f'create database "{self.catalog}" owner {USER} template template0')

    def restore_command(self, dump: str) -> Command:
        address = ["-h", "${databases." + self.name + ".host}", "-p", "${databases." + self.name + ".port}", "-U", USER]
        with (self.workspace / dump).open("rb") as file:
            head = file.read(TAR_MARK.stop)
        if head.startswith(b"PGDMP") or head[TAR_MARK] == b"ustar":
            return ["pg_restore", *address, "-d", self.catalog, "--no-owner", "--no-acl", dump]
        return ["psql", *address, "-d", self.catalog, "-X", "-q", "-f", dump]

    def find_restored(self) -> None:
        for (name,) in self.fetch("select datname from pg_database where not datistemplate order by oid"):
            self.close()
            self.catalog = name
            if self.tables():
                return
        raise WorkspaceError("The dump holds no PostgreSQL table.")

    def open(self) -> Any:
        return psycopg.connect(**self._address(), autocommit=True, options="-c lock_timeout=10s")

    def load_schema(self, statements: list[str]) -> None:
        with self._as(ADMIN) as admin:
            # A superuser can run programs, and so could a trigger that one of its statements fired.
            admin.execute(f"alter role {USER} nosuperuser")
            admin.execute(f"alter schema public owner to {USER}")
            for found in filter(None, map(EXTENSION.fullmatch, statements)):
                admin.execute(f"create schema if not exists {found['schema']} authorization {USER}")
                admin.execute(f"{found[0]} cascade")
        with self._as(USER) as owner:
            owner.execute("set check_function_bodies = off")
            until_all_run(statements, lambda statement: owner.execute(statement.encode()), psycopg.Error)

    def put(self, rows: Tables, *, in_place_of: Iterable[str] = ()) -> None:
        emptied = [table.reference for table in self.tables() if table.name in in_place_of] if in_place_of else []
        with self._as(LOADER) as loader, loader.transaction():
            loader.execute("".join(f"delete from {reference};" for reference in emptied).encode())
            for table, columns, values in self.insertions(rows, '"'):
                into = f"{table.reference.removeprefix('only ')} ({columns})".replace("%", "%%")
                marks = ", ".join(["%s"] * len(values[0]))
                loader.cursor().executemany(
                    f"insert into {into} overriding system value values ({marks}) on conflict do nothing",
                    # As text of no type, which the server reads as whatever the column is.
                    [
                        [each if each is None or isinstance(each, bytes) else str(each) for each in row]
                        for row in values
                    ],
                )

    def count_from(self, counters: Mapping[str, int]) -> None:
        for schema, name, reference, column, sequence in self.fetch(SERIAL_COLUMNS):
            last = f"greatest(max({column}), {int(counters.get(table_name(schema, name), 0))})"
            self.fetch(f"select setval({sequence}, {last}) from {reference} having {last} > 0")

    @contextmanager
    def _as(self, user: str, database: str | None = None) -> Iterator[Any]:
        address: dict[str, Any] = self._address() | {"user": user, "dbname": database or self.catalog}
        with self.explained(), psycopg.connect(**address, autocommit=True, options="-c lock_timeout=2s") as connection:
            yield connection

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

    def _address(self) -> dict[str, Any]:
        return {"host": self.socket_folder, "port": PORT, "user": USER, "dbname": self.catalog} | _PLAINLY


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
            set_json_loads(decode_marked, connection)
            cursor = connection.cursor()
            with closing(cursor.stream(query.encode())) as rows:  # type: ignore[type-var]
                return named_rows(lambda: [column.name for column in cursor.description or ()], rows)
    except psycopg.Error as error:
        raise _said(error) from None


def _said(error: Exception) -> WorkspaceError:
    return WorkspaceError(f"PostgreSQL says: {str(error).strip().splitlines()[0].rstrip('.')}.")
