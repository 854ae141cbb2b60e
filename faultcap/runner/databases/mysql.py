"""MySQL and MariaDB."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pymysql

from faultcap.runner.databases.engine import FOLDER, PASSWORD, USER, Server, Table, until_all_run
from faultcap.runner.databases.rows import named_rows, plain
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.programs import find_program
from faultcap.spec.dataset import Tables
from faultcap.spec.target import Command, Ready, Service

# Small files, since every run starts from a copy of them. A server passes over the `loose` ones that it does not know.
OPTIONS = (
    "--innodb-log-file-size=8M",
    "--loose-innodb-redo-log-capacity=8M",
    "--innodb-buffer-pool-size=64M",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-doublewrite=0",
    "--innodb-use-native-aio=0",
    "--skip-log-bin",
    "--local-infile",
    "--log-bin-trust-function-creators",
    "--loose-mysqlx=OFF",
    "--character-set-server=utf8mb4",
    "--default-time-zone=+00:00",
)
TABLES = """
select t.table_name, k.column_name from information_schema.tables t
left join information_schema.key_column_usage k
  on k.table_schema = database() and k.table_name = t.table_name and k.constraint_name = 'PRIMARY'
where t.table_schema = database() and t.table_type in ('BASE TABLE', 'SYSTEM VERSIONED')
order by t.table_name, k.ordinal_position
"""
SYSTEM = "('mysql', 'sys', 'information_schema', 'performance_schema')"
DATABASES = f"select schema_name from information_schema.schemata where schema_name not in {SYSTEM}"
FULLEST = f"""
select table_schema from information_schema.tables where table_schema not in {SYSTEM} group by 1 order by count(*) desc
"""
LOADING = "@faultcap_loading"
"""MySQL cannot turn triggers off, so those in a recipe's schema look at this variable."""
LOCK_POLL_SECONDS = 0.12
"""InnoDB refreshes its view of locks only when that has not been read for 0.1 s."""
WAITING = """
select trx_mysql_thread_id from information_schema.innodb_trx where trx_state = 'LOCK WAIT'
union select id from information_schema.processlist where state like 'Waiting for%lock' or state = 'User lock'
"""


class Mysql(Server):
    dialect = "mysql"
    scheme = "mysql"
    socket_name = "socket"
    program_name = "mysqld"
    errors = pymysql.Error
    _last_poll = 0.0

    @classmethod
    def program(cls) -> str:
        """MariaDB answers to both names, but may come with its own alone."""
        return find_program("mysqld") or find_program("mariadbd") or super().program()

    def service(self) -> Service:
        program = self.program()
        # Temporary files are named by process id, which servers in different workspaces share.
        folders = [f"--datadir=${{workspace}}/{self.folder}", f"--tmpdir=${{workspace}}/{FOLDER}"]
        common: Command = ["--no-defaults", *folders, *OPTIONS]
        if Path(program).resolve().name == "mariadbd":
            installer = (
                find_program("mariadb-install-db", f"{Path(program).resolve().parents[1]}/bin") or "mariadb-install-db"
            )
            make = [installer, *common, "--auth-root-authentication-method=normal", "--skip-test-db", "--force"]
        else:
            make = [program, *common, "--initialize-insecure"]
        return Service(
            prepare=[make],
            start=[program, *common, "--skip-networking", f"--socket={self.socket_name}", "--pid-file=pid"],
            ready=Ready(log=": ready for connections", within="2m"),
        )

    def create(self) -> None:
        self._as_root(
            f"create user {USER}@localhost identified by '{PASSWORD}'",
            f"grant all on *.* to {USER}@localhost with grant option",
        )
        self.add_database()

    def add_database(self) -> None:
        self._as_root(f"create database `{self.catalog}`", f"grant all on `{self.catalog}`.* to {USER}@localhost")

    def restore_command(self, dump: str) -> Command:
        client = "mariadb" if find_program("mariadb") else "mysql"
        login = ["--no-defaults", f"--socket={self.folder}/{self.socket_name}", "--user=root"]
        return [client, *login, "--force", f"--execute=source {dump}", self.catalog]

    def find_restored(self) -> None:
        if not (found := self.fetch(FULLEST)):
            raise WorkspaceError("The dump holds no MySQL table.")
        self.close()
        self.catalog = found[0][0]

    def load_schema(self, statements: list[str]) -> None:
        # With every privilege, a statement or a trigger could write files and load libraries.
        self._as_root(
            f"revoke all on *.* from {USER}@localhost",  # MySQL, unlike MariaDB, takes those on databases too.
            *(f"grant all on `{name}`.* to {USER}@localhost" for (name,) in self.fetch(DATABASES)),
            f"grant process on *.* to {USER}@localhost",
        )
        self.close()
        with self._loading() as cursor:
            until_all_run(statements, cursor.execute, pymysql.Error)

    def put(self, rows: Tables, *, in_place_of: Iterable[str] = ()) -> None:
        with self._loading() as cursor:
            cursor.execute("begin")
            for table in self.tables() if in_place_of else ():
                if table.name in in_place_of:
                    cursor.execute(f"delete from {table.reference}")
            for table, columns, values in self.insertions(rows, "`"):
                first = next(iter(table.key), "").replace("`", "``")
                unless_there = f" on duplicate key update `{first}` = `{first}`" if first else ""
                marks = ", ".join(["%s"] * len(values[0]))
                into = f"{table.reference} ({columns})".replace("%", "%%")
                cursor.executemany(f"insert into {into} values ({marks}){unless_there}", values)
            cursor.execute("commit")

    def count_from(self, counters: Mapping[str, int]) -> None:
        for table in self.tables():
            if table.name in counters:
                self.fetch(f"alter table {table.reference} auto_increment = {int(counters[table.name]) + 1}")

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        with self.explained(), closing(self.open()) as connection, connection.cursor() as cursor:
            # Rows go in as the source has them: with an id of 0, or a date of 0000-00-00.
            mode = "sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,ALLOW_INVALID_DATES'"
            cursor.execute(f"set foreign_key_checks = 0, innodb_lock_wait_timeout = 2, {mode}, {LOADING} = 1")
            yield cursor

    def _as_root(self, *statements: str) -> None:
        with self.explained(), self._connected(user="root") as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    def started(self) -> None:
        # MySQL asks a user's first sign-in for the password itself, which no client sends over plain TCP.
        self.fetch("do 0")

    def open(self) -> Any:
        waits = "set lock_wait_timeout = 10"
        return self._connected(user=USER, password=PASSWORD, database=self.catalog, init_command=waits)

    def query(self, query: str, timeout: float) -> list[Any]:
        with self.explained(), closing(self.open()) as connection:
            cursor = connection.cursor(pymysql.cursors.SSCursor)
            if "MariaDB" in connection.get_server_info():
                cursor.execute(f"set max_statement_time = {timeout}")
            else:
                cursor.execute(f"set max_execution_time = {math.ceil(timeout * 1000)}")
            cursor.execute("set session transaction read only")
            cursor.execute(query)
            if not cursor.description:
                raise WorkspaceError("The query is not one that gives rows.")
            return named_rows(lambda: [column[0] for column in cursor.description], cursor)

    def tables(self) -> list[Table]:
        keys: dict[str, list[str]] = {}
        for name, column in self.fetch(TABLES):
            keys.setdefault(name, []).extend([column] if column else [])
        return [Table(name, key, "`" + name.replace("`", "``") + "`") for name, key in keys.items()]

    def rows(self, table: Table, most: int) -> list[str]:
        with self.cursor() as cursor:
            cursor.execute(f"select * from {table.reference} limit {most}")
            columns = [column[0] for column in cursor.description]
            return [json.dumps(dict(zip(columns, map(plain, row), strict=True))) for row in cursor]

    def waiting(self) -> set[int]:
        time.sleep(max(self._last_poll + LOCK_POLL_SECONDS - time.monotonic(), 0))
        found = {thread for (thread,) in self.fetch(WAITING)}
        self._last_poll = time.monotonic()
        return found

    def _connected(self, **who: Any) -> Any:
        path = f"{self.socket_folder}/{self.socket_name}"
        return pymysql.connect(unix_socket=path, autocommit=True, charset="utf8mb4", ssl_disabled=True, **who)
