"""What a kind of database must offer. Each has one module here, and one in `tap` if it has a server."""

import os
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.programs import require_program
from faultcap.spec.dataset import Dataset, Tables
from faultcap.spec.target import Command, Database, Service

USER = PASSWORD = "faultcap"
"""The server is private to its workspace, so these guard nothing. Many clients insist on having them."""
FOLDER = ".faultcap-databases"
LONGEST_SOCKET_PATH = 100


class Table(NamedTuple):
    name: str
    key: list[str]
    """Its primary key's columns, if it has one."""
    reference: str
    """Its name as a query writes it."""


class Engine(ABC):
    """One database of one workspace. Everything here raises WorkspaceError."""

    def __init__(self, name: str, database: Database, workspace: Path) -> None:
        self.name = name
        self.database = database
        self.workspace = workspace

    @abstractmethod
    def query(self, query: str, timeout: float) -> list[Any]:
        """A probe's rows. The query cannot write."""

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def rows(self, table: Table, most: int) -> list[str]:
        """Up to `most` of its rows, each as the text of a JSON object."""

    @abstractmethod
    def load_schema(self, statements: list[str]) -> None:
        """They come from a recipe, which is not trusted, so neither they nor what they define may reach the machine."""

    @abstractmethod
    def put(self, rows: Tables, *, in_place_of: Iterable[str] = ()) -> None:
        """Empty some tables and add rows, with no trigger and no check of a foreign key. A row that is there stays."""

    @abstractmethod
    def count_from(self, counters: Mapping[str, int]) -> None:
        """Have each table hand out ids above its rows, and above its counter."""

    def load(self, dataset: Dataset) -> None:
        self.load_schema(dataset.statements)
        self.put(dataset.all_rows)
        self.count_from(dataset.counters)

    def insertions(
        self, rows: Tables, quote: str, also: Iterable[Table] = ()
    ) -> Iterator[tuple[Table, str, list[list[Any]]]]:
        """Rows in runs that have the same columns: their table, those columns as SQL, and their values."""
        tables = {table.name: table for table in (*self.tables(), *also)}
        for name, listed in rows.items():
            if name not in tables:
                raise WorkspaceError(f"The recipe has rows for {name}, which is no table of {self.name}.")
            for columns, run in groupby(listed, tuple):
                names = ", ".join(quote + column.replace(quote, quote * 2) + quote for column in columns)
                yield tables[name], names, [[_stored(value) for value in row.values()] for row in run]

    def close(self) -> None:  # noqa: B027
        """Let go of the database, so that it can stop."""


class Server(Engine):
    """An engine with a process, which listens only on a socket in its own folder."""

    dialect: ClassVar[Literal["postgres", "mysql"]]
    scheme: ClassVar[str]
    socket_name: ClassVar[str]
    program_name: ClassVar[str]
    errors: ClassVar[type[Exception]]

    def __init__(self, name: str, database: Database, workspace: Path) -> None:
        super().__init__(name, database, workspace)
        self.folder = f"{FOLDER}/{name}"
        self.catalog = name
        """The database's name in its server."""
        self._own: Any = None
        self._handle: int | None = None
        self._lock = threading.RLock()

    @classmethod
    def program(cls) -> str:
        """The server's program on this machine. The error says what to install."""
        return require_program(cls.program_name)

    @abstractmethod
    def service(self) -> Service:
        """How the server's files are made, and how it starts."""

    @abstractmethod
    def create(self) -> None:
        """Make the database, in a server that has just started for the first time."""

    @abstractmethod
    def waiting(self) -> set[int]:
        """The server's ids of the connections that wait for a lock."""

    @abstractmethod
    def add_database(self) -> None:
        """Make the database `catalog`."""

    @abstractmethod
    def restore_command(self, dump: str) -> Command:
        """The command that restores a dump in the workspace. It passes over roles and grants that it cannot make."""

    @abstractmethod
    def find_restored(self) -> None:
        """A dump may make a database of its own name. Make `catalog` the one that has the tables."""

    def beside(self, catalog: str) -> Self:
        """Another database in the same server, new and empty."""
        other = type(self)(self.name, self.database, self.workspace)
        other.catalog = catalog
        other.add_database()
        return other

    @abstractmethod
    def open(self) -> Any:
        """A new connection of Faultcap's own, which commits each statement."""

    def started(self) -> None:
        """Called each time that the server is ready, before any client of the target connects."""

    def connect(self) -> socket.socket:
        """A bare connection to the server. Raises OSError."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(f"{self.socket_folder}/{self.socket_name}")
        except OSError:
            connection.close()
            raise
        return connection

    @property
    def socket_folder(self) -> str:
        folder = self.workspace / self.folder
        if len(bytes(folder / self.socket_name)) <= LONGEST_SOCKET_PATH:
            return str(folder)
        with self._lock:  # A socket's path is too short for a deep folder, but may go through a handle on it.
            self._handle = self._handle or os.open(folder, os.O_RDONLY)
        return f"/proc/self/fd/{self._handle}"

    def fetch(self, query: str) -> list[Any]:
        """The rows of one of Faultcap's own statements."""
        with self.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall()) if cursor.description else []

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with self._lock, self.explained():
            self._own = self._own or self.open()
            with closing(self._own.cursor()) as cursor:
                yield cursor

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (self.errors, OSError) as error:
            said = str(error.args[-1] if error.args else error).strip().partition("\n")[0].rstrip(".")
            raise WorkspaceError(f"The database {self.name} says: {said}.") from None

    def close(self) -> None:
        with self._lock:
            if self._own:
                self._own.close()
            if self._handle:
                os.close(self._handle)
            self._own = self._handle = None


def until_all_run(statements: list[str], run: Callable[[str], object], errors: type[Exception]) -> None:
    """A schema is listed by kind and name, so one statement may need what a later one makes."""
    while statements:
        failed: list[tuple[str, Exception]] = []
        for statement in statements:
            try:
                run(statement)
            except errors as error:
                failed.append((statement, error))
        if len(failed) == len(statements):
            raise failed[0][1]
        statements = [statement for statement, _ in failed]


def _stored(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    try:
        return bytes.fromhex(value["hex"])  # type: ignore[call-overload]
    except (KeyError, TypeError, ValueError):
        raise WorkspaceError("A value in the recipe's rows is a list or a mapping. Write it as text.") from None
