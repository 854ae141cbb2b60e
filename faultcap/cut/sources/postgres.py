"""PostgreSQL as a source. Its schema is read from the catalog, so that one connection does for everything."""

import re
from functools import cached_property
from typing import Any, Self

import psycopg
from psycopg import errors, sql

from faultcap.cut.catalog import Catalog, Kind, Link, Table
from faultcap.cut.sources.postgres_catalog import COLUMNS, KEYS, ROUTINES, SCHEMA, TRIGGERS, VIEWS, VOLATILE
from faultcap.cut.sources.source import Record, Source, SourceFailed, Unfollowed
from faultcap.sql import called_in, table_name

SESSION = (
    "SET timezone = 'UTC'; SET datestyle = 'ISO'; SET intervalstyle = 'postgres'; SET extra_float_digits = 3; "
    "SET bytea_output = 'hex'; SET standard_conforming_strings = on; SET search_path = public; SET row_security = off"
)
NEVER = re.compile(r"pg_(?!typeof$).*|txid_.*|lo_.*|.*_to_xml.*|dblink.*")
"""Some of these are marked as having no effect, and do."""
KINDS: dict[str, Kind] = {"B": "bool", "S": "text", "D": "time", "N": "number", "E": "choice"}
TYPES: dict[str, Kind] = {"int2": "int", "int4": "int", "int8": "int", "uuid": "uuid", "bytea": "bytes"}


class PostgresSource(Source):
    engine = "postgres"

    def __init__(self, connection: Any, *, frozen: bool = False) -> None:
        super().__init__()
        self._connection = connection
        self._frozen = frozen
        self.execute(SESSION)

    @classmethod
    def at(cls, url: str, seconds: float) -> Self:
        try:
            connection = psycopg.connect(
                url,
                autocommit=True,
                connect_timeout=max(int(seconds), 2),
                application_name="faultcap cut",
                client_encoding="utf8",
            )
        except psycopg.OperationalError as error:
            raise SourceFailed(f"The source cannot be reached: {_first_line(error)}.") from None
        except psycopg.Error:  # Its message would quote the address, with any password in it.
            raise SourceFailed("The source's address is not a PostgreSQL URL.") from None
        source = cls(connection)
        source.execute(f"SET statement_timeout = {int(seconds * 1000)}; SET default_transaction_read_only = on")
        source.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1; SAVEPOINT start")
        source._frozen = True
        return source

    def execute(self, query: str) -> list[Record]:
        try:
            result = self._connection.execute(query.encode(), prepare=False).pgresult
        except errors.InsufficientPrivilege as error:
            raise SourceFailed(f"The source's user lacks a grant: {_first_line(error)}. Grant it SELECT.") from None
        except errors.QueryCanceled:
            raise SourceFailed("The source was too slow to answer. Raise --source-timeout, or use a dump.") from None
        except psycopg.OperationalError as error:
            raise SourceFailed(f"The source stopped answering: {_first_line(error)}.") from None
        except psycopg.Error as error:
            if self._frozen:
                self._connection.execute("ROLLBACK TO SAVEPOINT start")
            raise Unfollowed(f"the query for its rows failed with {error.sqlstate}") from None
        cells = ([result.get_value(row, column) for column in range(result.nfields)] for row in range(result.ntuples))
        return [tuple(cell if cell is None else cell.decode() for cell in row) for row in cells]

    def has_effects(self, query: str) -> str | None:
        names = sorted(called_in(query, "postgres"))
        return next((name for name in names if name in self._volatile or NEVER.fullmatch(name)), None)

    @cached_property
    def _volatile(self) -> set[str]:
        return {name for (name,) in self.execute(VOLATILE)}

    def literal(self, value: Any) -> str:
        if isinstance(value, bytes):
            value = f"\\x{value.hex()}"
        if isinstance(value, str):
            return "'" + value.replace("'", "''") + "'"
        return f"({text})" if (text := sql.Literal(value).as_string().strip()).startswith("-") else text

    def comparable(self, table: Table, column: str) -> str:
        """Some types, such as json, have no `=`."""
        return self.name(column) + ("::text" if table.columns[column] == "other" and not table.primary else "")

    def read_catalog(self) -> Catalog:
        tables: dict[str, Table] = {}
        for schema, name, reference, column, kind, category, generated, serial in self.execute(COLUMNS):
            table = tables.setdefault(table_name(schema, name), Table(table_name(schema, name), reference))
            if generated == "t":
                table.generated.append(column)
            else:
                table.columns[column] = TYPES.get(kind) or KINDS.get(category, "other")
            table.serial = column if serial == "t" and TYPES.get(kind) == "int" else table.serial
        for schema, name, kind, listed, their_schema, their_name, theirs in self.execute(KEYS):
            if (found := tables.get(table_name(schema, name))) is None:
                continue
            columns = tuple(listed.split("\x1f"))
            if kind != "f":
                found.uniques.append(columns)
                found.primary = columns if kind == "p" else found.primary
            elif (parent := table_name(their_schema, their_name)) in tables:
                found.links.append(Link(columns, parent, tuple(theirs.split("\x1f"))))
        for schema, name, body in self.execute(TRIGGERS):
            if found := tables.get(table_name(schema, name)):
                found.triggers += f"{body}\n"
        routines: dict[str, str] = {}
        for name, body in self.execute(ROUTINES):
            routines[name.lower()] = routines.get(name.lower(), "") + body
        return Catalog(tables, {table_name(*view[:2]): view[2] for view in self.execute(VIEWS)}, routines)

    def schema(self) -> list[str]:
        with self._lock:
            return [statement.strip() for query in SCHEMA for (statement,) in sorted(self.execute(query))]

    def close(self) -> None:
        self._connection.close()


def _first_line(error: Exception) -> str:
    return str(error).strip().splitlines()[0].rstrip(".")
