"""A source's tables and how they refer to each other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from faultcap.spec.dataset import Row, Tables
from faultcap.ties import RowTies

Kind = Literal["int", "bool", "text", "bytes", "time", "uuid", "number", "choice", "other"]
"""A `choice` is an enum, whose values the schema lists."""


class Link(NamedTuple):
    """A foreign key."""

    columns: tuple[str, ...]
    table: str
    theirs: tuple[str, ...]


class RowId(NamedTuple):
    table: str
    key: tuple[Any, ...]
    copy: int = 0
    """Tells apart equal rows of a table that has no key."""


Rows = dict[RowId, Row]


@dataclass
class Table:
    name: str
    reference: str
    columns: dict[str, Kind] = field(default_factory=dict)
    """Those that are stored. A generated one is in `generated`."""
    generated: list[str] = field(default_factory=list)
    primary: tuple[str, ...] = ()
    uniques: list[tuple[str, ...]] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    serial: str | None = None
    rowid: str | None = None
    """The name in `columns` of the number that SQLite gives a row, where no declared column holds it."""
    triggers: str = ""
    """The text of what its triggers run."""

    @property
    def key(self) -> tuple[str, ...]:
        return self.primary if self.primary and self.columns.keys() >= set(self.primary) else tuple(self.columns)

    def identified(self, rows: Iterable[Row]) -> Rows:
        found: Rows = {}
        for row in rows:
            identity = RowId(self.name, values_of(row, self.key))
            while identity in found:
                identity = identity._replace(copy=identity.copy + 1)
            found[identity] = row
        return found

    def is_tie(self, column: str) -> bool:
        """Whether it is part of the row's own key, or of one that it refers by."""
        return column in (*self.primary, self.rowid) or any(column in link.columns for link in self.links)

    def is_structure(self, column: str) -> bool:
        """A number that ties rows together, or a word of the schema's, says nothing about anyone."""
        return self.columns[column] in ("bool", "choice") or (self.is_tie(column) and self.columns[column] == "int")


@dataclass
class Catalog:
    tables: dict[str, Table]
    views: dict[str, str] = field(default_factory=dict)
    routines: dict[str, str] = field(default_factory=dict)
    """The text of each function or procedure of the source's own that could read a table."""

    def references(self, rows: Mapping[RowId, Row]) -> Iterator[tuple[RowId, Link, RowId]]:
        """Each row that refers to another of these, with the link and that other."""
        by_table: dict[str, list[RowId]] = defaultdict(list)
        for identity in rows:
            by_table[identity.table].append(identity)
        for name, members in list(by_table.items()):
            for link in self.tables[name].links:
                parents = {values_of(rows[each], link.theirs): each for each in by_table[link.table]}
                for child in members:
                    values = values_of(rows[child], link.columns)
                    if None not in values and (parent := parents.get(values)):
                        yield child, link, parent


class Ties(RowTies[RowId]):
    def __init__(self, catalog: Catalog, rows: Mapping[RowId, Row]) -> None:
        super().__init__((child, parent) for child, _, parent in catalog.references(rows))

    def parents_first(self, identities: Iterable[RowId]) -> list[RowId]:
        return sorted(identities, key=lambda each: (len(self.with_parents([each])), each.table))


def values_of(row: Row, columns: Iterable[str]) -> tuple[Any, ...]:
    """Fit to be a key of a mapping."""
    return tuple(bytes.fromhex(value["hex"]) if isinstance(value := row.get(name), dict) else value for name in columns)


def as_tables(rows: Mapping[RowId, Row]) -> Tables:
    """In an order that depends on the rows alone."""
    tables: Tables = {}
    for identity in sorted(
        rows, key=lambda each: (each.table, [(type(v).__name__, v or 0) if v else ("", 0) for v in each.key])
    ):
        tables.setdefault(identity.table, []).append(rows[identity])
    return tables
