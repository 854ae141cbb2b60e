"""MySQL and MariaDB as a source."""

import os
import re
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql
from pymysql.converters import encoders, escape_item
from sqlglot.dialects.mysql import MySQL

from faultcap.cut.catalog import Catalog, Kind, Link, Table
from faultcap.cut.sources.source import Record, Source, SourceFailed, Unfollowed
from faultcap.runner.databases.mysql import LOADING
from faultcap.sql import called_in, without_values

HARMLESS = """
against ifnull json_unquote json_contains json_length json_type json_valid json_value json_overlaps find_in_set
field char_length timestampdiff timestampadd unix_timestamp weekday yearweek crc32 inet_aton inet_ntoa by
substring_index utc_timestamp makedate time_to_sec sec_to_time timediff addtime subtime adddate subdate
"""
# A library may add any function to a server, so only those known to be harmless are sent.
KNOWN = {
    *(word.lower() for name in MySQL.Tokenizer.KEYWORDS for word in name.split()),
    *(name.lower() for name in (*MySQL.Parser.FUNCTIONS, *MySQL.Parser.FUNCTION_PARSERS)),
    *HARMLESS.split(),
} - {"sleep", "benchmark", "load_file", "nextval", "setval", "get_lock", "release_lock", "last_insert_id", "uuid_short"}
ASSIGNS = re.compile(r":=|\bnext value for\b|\binto\b|\bfor (?:update|share)\b|\block in share\b", re.IGNORECASE)
DENIED, TOO_SLOW = {1044, 1142, 1143, 1227, 1356}, {1969, 3024}
FIRST_CLIENT_ERROR = 2000
KINDS: tuple[tuple[str, Kind], ...] = (
    (r"(tiny|small|medium|big)?int", "int"),
    (r".*(char|text)", "text"),
    (r".*(blob|binary)|bit", "bytes"),
    (r"date.*|time.*|year", "time"),
    (r"decimal|float|double", "number"),
    (r"enum|set", "choice"),
    (r"uuid", "uuid"),
)
COLUMNS = """
select c.table_name, c.column_name, c.data_type, c.column_type, c.extra from information_schema.columns c
join information_schema.tables t on t.table_schema = database() and t.table_name = c.table_name
  and t.table_type <> 'VIEW'
where c.table_schema = database() order by c.table_name, c.ordinal_position"""
KEYS = """
select table_name, constraint_name, column_name, referenced_table_name, referenced_column_name
from information_schema.key_column_usage where table_schema = database() order by 1, 2, ordinal_position"""
VIEWS = "select table_name from information_schema.views where table_schema = database() order by 1"
ROUTINES = """
select routine_type, routine_name, routine_definition from information_schema.routines
where routine_schema = database() order by 2"""
TRIGGERS = """
select trigger_name, action_timing, event_manipulation, event_object_table, action_statement
from information_schema.triggers where trigger_schema = database() order by event_object_table, action_order, 1"""
DEFINER = re.compile(r" DEFINER=`(?:[^`]|``)*`(?:@`(?:[^`]|``)*`)?")


class MysqlSource(Source):
    engine = "mysql"
    quote = "`"

    def __init__(self, connection: Any) -> None:
        super().__init__()
        self._connection = connection
        connection.decoders = {}  # Values stay as the server prints them.
        self.execute("SET time_zone = '+00:00', sql_mode = ''")

    @classmethod
    def at(cls, url: str, seconds: float) -> Self:
        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            usual = Path.home() / ".my.cnf"
            connection = pymysql.connect(
                host=parts.hostname,
                port=parts.port or 0,
                user=parts.username and unquote(parts.username),
                password=unquote(parts.password or "") or os.environ.get("MYSQL_PWD", ""),
                database=unquote(parts.path[1:]),
                unix_socket=options.get("socket"),
                ssl_ca=options.get("ssl_ca"),
                ssl_verify_cert="ssl_ca" in options or None,
                read_default_file=str(usual) if usual.is_file() else None,
                connect_timeout=max(int(seconds), 2),
                read_timeout=seconds + 5,
                charset="utf8mb4",
                autocommit=True,
            )
        except ValueError:
            raise SourceFailed("The source's address is not a MySQL URL.") from None
        except (pymysql.Error, OSError) as error:
            raise SourceFailed(f"The source cannot be reached: {error.args[-1]}.") from None
        source = cls(connection)
        if "MariaDB" in connection.get_server_info():
            source.execute(f"SET max_statement_time = {seconds}")
        else:
            source.execute(f"SET max_execution_time = {int(seconds * 1000)}")
        source.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        source.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        return source

    def execute(self, query: str) -> list[Record]:
        try:
            with self._connection.cursor() as cursor:
                cursor.execute(query)
                return list(cursor.fetchall())
        except pymysql.Error as error:
            code, said = error.args if len(error.args) == 2 else (0, "it has closed")
            if code in DENIED:
                advice = "Grant it SELECT, SHOW VIEW and TRIGGER."
                raise SourceFailed(f"The source's user lacks a grant: {said}. {advice}") from None
            if code in TOO_SLOW:
                raise SourceFailed(
                    "The source was too slow to answer. Raise --source-timeout, or use a dump."
                ) from None
            if not code or FIRST_CLIENT_ERROR <= code < FIRST_CLIENT_ERROR + 1000:
                raise SourceFailed(f"The source stopped answering: {said}.") from None
            raise Unfollowed(f"the query for its rows failed with {code}") from None

    def has_effects(self, query: str) -> str | None:
        if found := ASSIGNS.search(re.sub(r"`[^`]*`", "", without_values(query, "mysql"))):
            return found[0]
        names = sorted(called_in(query, "mysql"))
        return next((name for name in names if name not in KNOWN or name in self.catalog.routines), None)

    def literal(self, value: Any) -> str:
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # JavaScript has no other numbers.
        return f"X'{value.hex()}'" if isinstance(value, bytes) else escape_item(value, "utf8mb4", encoders)

    def read_catalog(self) -> Catalog:
        tables: dict[str, Table] = {}
        for name, column, kind, written, extra in self._texts(COLUMNS):
            table = tables.setdefault(name, Table(name, self.name(name)))
            if re.search(r"(?i)(virtual|stored|persistent) generated", extra):
                table.generated.append(column)
            else:
                table.columns[column] = next((found for each, found in KINDS if re.fullmatch(each, kind)), "other")
                if written.startswith("tinyint(1)"):  # It is how MySQL says that a column is a flag.
                    table.columns[column] = "choice"
            table.serial = column if "auto_increment" in extra else table.serial
        keys: dict[tuple[str, str, str | None], list[tuple[str, str]]] = {}
        for name, constraint, column, parent, theirs in self._texts(KEYS):
            keys.setdefault((name, constraint, parent), []).append((column, theirs))
        for (name, constraint, parent), pairs in keys.items():
            columns, theirs = zip(*pairs, strict=True)
            if parent is None:
                tables[name].uniques.append(columns)
                tables[name].primary = columns if constraint == "PRIMARY" else tables[name].primary
            elif parent in tables:
                tables[name].links.append(Link(columns, parent, theirs))
        for *_, name, body in self._texts(TRIGGERS):
            tables[name].triggers += f"{body}\n"
        if not tables:
            raise SourceFailed("The source has no table that its user may see. Check its name, and grant SELECT.")
        views = {name: self._created("VIEW", name, 1).partition("` AS ")[2] for (name,) in self._texts(VIEWS)}
        return Catalog(tables, views, {name.lower(): body or "" for _, name, body in self._texts(ROUTINES)})

    def schema(self) -> list[str]:
        with self._lock:
            return [
                *(re.sub(r" AUTO_INCREMENT=\d+", "", self._created("TABLE", name, 1)) for name in self.catalog.tables),
                *(self._created(kind, name, 2) for kind, name, body in self._texts(ROUTINES) if body),
                *(self._created("VIEW", name, 1) for name in self.catalog.views),
                *(
                    f"CREATE TRIGGER {self.name(name)} {when} {event} ON {self.name(table)} FOR EACH ROW"
                    f" IF {LOADING} IS NULL THEN\n{body};\nEND IF"
                    for name, when, event, table, body in self._texts(TRIGGERS)
                ),
            ]

    def _created(self, kind: str, name: str, column: int) -> str:
        return DEFINER.sub("", self._texts(f"SHOW CREATE {kind} {self.name(name)}")[0][column] or "")

    def _texts(self, query: str) -> list[Record]:
        """MySQL gives some of its catalog as bytes."""
        return [
            tuple(each.decode() if isinstance(each, bytes) else each for each in row) for row in self.execute(query)
        ]

    def close(self) -> None:
        if self._connection.open:
            self._connection.close()
