"""MySQL and MariaDB."""

import json
import math
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import pymysql

from faultcap.runner.databases.engine import PASSWORD, USER, Server, Table
from faultcap.runner.databases.rows import named_rows, plain
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.programs import find_program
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
LOCK_POLL_SECONDS = 0.12
"""InnoDB refreshes its view of locks only when that has not been read for 0.1 s."""
WAITING = """
select trx_mysql_thread_id from information_schema.innodb_trx where trx_state = 'LOCK WAIT'
union select id from information_schema.processlist where state like 'Waiting for%lock' or state = 'User lock'
"""


class Mysql(Server):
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
        common: Command = ["--no-defaults", f"--datadir=${{workspace}}/{self.folder}", *OPTIONS]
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
        with self.explained(), self._connected(user="root") as connection, connection.cursor() as cursor:
            cursor.execute(f"create database `{self.name}`")
            cursor.execute(f"create user {USER}@localhost identified by '{PASSWORD}'")
            cursor.execute(f"grant all on *.* to {USER}@localhost with grant option")

    def started(self) -> None:
        # MySQL asks a user's first sign-in for the password itself, which no client sends over plain TCP.
        self.fetch("do 0")

    def open(self, database: str | None = None) -> Any:
        waits = "set lock_wait_timeout = 10"
        return self._connected(user=USER, password=PASSWORD, database=database or self.name, init_command=waits)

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
