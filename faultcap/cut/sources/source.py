"""What every kind of source offers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar

from faultcap import seam
from faultcap.cut.catalog import Catalog, Kind, Rows, Table
from faultcap.errors import Refusal
from faultcap.spec.target import EngineName

KEYS_AT_ONCE = 500
Record = tuple[Any, ...]


class Unfollowed(Exception):
    """A query that cannot be put to the source. The message says why, and quotes no value."""


class SourceFailed(Refusal):
    code = "source_failed"
    status = 502


class Source(ABC):
    """One connection, and one consistent view of the rows. Safe to use from several threads."""

    engine: ClassVar[EngineName]
    quote: ClassVar[str] = '"'

    def __init__(self) -> None:
        self.opened_at = seam.now()
        self._lock = threading.RLock()

    @abstractmethod
    def read_catalog(self) -> Catalog: ...

    @abstractmethod
    def schema(self) -> list[str]:
        """The statements that make its schema."""

    @abstractmethod
    def execute(self, query: str) -> list[Record]:
        """Raises Unfollowed if the query is at fault, and SourceFailed if the source is."""

    @abstractmethod
    def has_effects(self, query: str) -> str | None:
        """The name of something in it that could do more than read."""

    @abstractmethod
    def literal(self, value: Any) -> str: ...

    @abstractmethod
    def close(self) -> None: ...

    def require_copyable(self) -> None:  # noqa: B027
        """Raises SourceFailed if a copy of all its rows could answer a query differently."""

    @cached_property
    def catalog(self) -> Catalog:
        return self.read_catalog()

    def records(self, query: str) -> list[Record]:
        """The one way by which a query made from the target's SQL reaches a source."""
        with self._lock:
            if name := self.has_effects(query):
                raise Unfollowed(f"it calls {name}, which could have an effect")
            return self.execute(query)

    def name(self, column: str) -> str:
        return self.quote + column.replace(self.quote, self.quote * 2) + self.quote

    def cell(self, kind: Kind, raw: Any) -> Any:
        """A value as a row holds it."""
        if isinstance(raw, bytes):
            return {"hex": raw.hex()}
        if raw is None or kind not in ("int", "bool"):
            return raw
        return raw in ("t", 1) if kind == "bool" else int(raw)

    def rows(self, table: Table, where: str = "", most: int | None = None) -> Rows:
        query = f"SELECT {', '.join(map(self.name, table.columns))} FROM {table.reference}"
        with self._lock:
            found = self.execute(query + (where and f" WHERE {where}") + (f" LIMIT {most}" if most else ""))
        kinds = table.columns.items()
        return table.identified(
            {name: self.cell(kind, raw) for (name, kind), raw in zip(kinds, record, strict=True)} for record in found
        )

    def rows_with(
        self, table: Table, columns: Sequence[str], wanted: Iterable[Record], most: int | None = None
    ) -> Rows:
        """The rows that have one of these tuples of values in these columns."""
        found: Rows = {}
        wanted = list(wanted)
        for start in range(0, len(wanted), KEYS_AT_ONCE):
            some = wanted[start : start + KEYS_AT_ONCE]
            if len(columns) == 1 and table.primary and (None,) not in some:
                where = f"{self.name(columns[0])} IN ({', '.join(self.literal(value) for (value,) in some)})"
            else:
                where = " OR ".join(
                    f"({' AND '.join(map(self._equals, [table] * len(each), columns, each))})" for each in some
                )
            found |= self.rows(table, where, most)
        return found

    def _equals(self, table: Table, column: str, value: Any) -> str:
        if value is None:
            return f"{self.name(column)} IS NULL"
        return f"{self.comparable(table, column)} = {self.literal(value)}"

    def comparable(self, table: Table, column: str) -> str:
        return self.name(column)
