"""Sanitizes a database by column, keeping its keys, its relationships and each column's number of distinct values."""

import dataclasses
import hashlib
import itertools
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from faultcap.errors import Refusal
from faultcap.imported_bases.contents import INDEXES_OTHER_ROWS, Database, Table
from faultcap.privacy.policy import Policy, Rule, Treatment
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.files.shapes import suggest

LITERAL_OR_COMMENT = re.compile(r"""(?:"[^"]*"|`[^`]*`|\[[^\]]*\])|('(?:[^']|'')*'|--[^\n]*|/\*.*?\*/)""", re.S)

Column = tuple[str, int]
Cells = dict[Column, list[Any]]


class ColumnReport(msgspec.Struct, frozen=True):
    table: str
    column: str
    values: int
    changed: int
    distinct: int


class Sanitized(msgspec.Struct, frozen=True):
    database: Database
    changed: dict[Column, int]
    subjects: set[tuple[str, str]]
    warnings: list[str]


def sanitize(database: Database, key: bytes, policy: Policy, treatments: Mapping[str, Treatment]) -> Sanitized:
    """`treatments` are by `table.column`, and outrank the policy."""
    known = [f"{table.name}.{column}" for table in database.tables for column in table.columns]
    for name in treatments.keys() - set(known):
        raise Refusal(f"The database has no column {name[:100]!r}. {suggest(name, known)}", code="unknown_column")
    rules = [Rule(field=name, treat=treatment) for name, treatment in treatments.items()]
    sanitizer = Sanitizer(key, msgspec.structs.replace(policy, rules=[*policy.rules, *rules]))
    old = {(table.name, place): [row[place] for row in table.rows] for table, place in _columns(database)}
    new = _sanitized_cells(database, sanitizer)
    for table, place in _columns(database):
        column = table.name, place
        is_plain = treatments.get(f"{table.name}.{table.columns[place]}") == "plain"
        new[column] = old[column] if is_plain else [*map(_in_kind, old[column], new[column], itertools.repeat(key))]
    for group in _linked_columns(database):
        _keep_equal_and_distinct(group, old, new)
    tables = [
        dataclasses.replace(
            table,
            sql=_sanitized_sql(table.sql, sanitizer),
            rows=list(zip(*(new[table.name, place] for place in range(len(table.columns))), strict=True)),
        )
        for table in database.tables
    ]
    other_sql = [_sanitized_sql(sql, sanitizer) for sql in database.other_sql]
    changed = {column: sum(map(operator.ne, old[column], new[column])) for column in old}
    sanitized = dataclasses.replace(database, tables=tables, other_sql=other_sql)
    return Sanitized(sanitized, changed, sanitizer.subjects, list(_warnings(database)))


def column_reports(database: Database, changed: Mapping[Column, int]) -> list[ColumnReport]:
    reports = []
    for table, place in _columns(database):
        present = [row[place] for row in table.rows if row[place] is not None]
        counts = len(present), changed.get((table.name, place), 0), len(set(present))
        reports.append(ColumnReport(table.name, table.columns[place], *counts))
    return [report for report in reports if report.column != "rowid"]


def _columns(database: Database) -> Iterator[tuple[Table, int]]:
    return ((table, place) for table in database.tables for place in range(len(table.columns)))


def _sanitized_cells(database: Database, sanitizer: Sanitizer) -> Cells:
    """All tables go through at once, so a name found in one column is replaced in every other."""
    plain = {
        table.name: [dict(zip(table.columns, map(_as_text, row), strict=True)) for row in table.rows]
        for table in database.tables
    }
    cells: Cells = {}
    for table, rows in zip(database.tables, sanitizer.json(plain).values(), strict=True):
        values = [tuple(row.values()) for row in rows]
        cells |= {(table.name, place): [row[place] for row in values] for place in range(len(table.columns))}
    return cells


def _as_text(value: Any) -> Any:
    if not isinstance(value, bytes):
        return value
    try:
        # UTF-16 and binary records are valid UTF-8 often enough, and their NULs would hide a name from the search.
        return None if b"\0" in value else value.decode()
    except UnicodeDecodeError:
        return None


def _in_kind(old: Any, new: Any, key: bytes) -> Any:
    """A blob stays a blob. One that is not text cannot be classified, so it becomes keyed noise of its length."""
    if not isinstance(old, bytes):
        return new
    return hashlib.shake_256(key + old).digest(len(old)) if new is None else new.encode()


def _linked_columns(database: Database) -> list[list[Column]]:
    """Every column, grouped with those that foreign keys tie it to."""
    groups = {(table.name, place): [(table.name, place)] for table, place in _columns(database)}
    for table in database.tables:
        for link in table.links:
            for own, theirs in zip(link.columns, link.parent_columns, strict=True):
                joined = list(dict.fromkeys([*groups[link.parent, theirs], *groups[table.name, own]]))
                groups |= dict.fromkeys(joined, joined)
    return [group for column, group in groups.items() if column == group[0]]


def _keep_equal_and_distinct(group: list[Column], old: Cells, new: Cells) -> None:
    """A value changed anywhere in the group changes alike everywhere in it, and never into another's value."""
    changes: dict[Any, Any] = {}
    for column in reversed(group):
        changes |= {was: now for was, now in zip(old[column], new[column], strict=True) if was != now}
    taken = {was for column in group for was in old[column] if was not in changes}
    clashes = itertools.count(2)
    for was, wanted in changes.items():
        while changes[was] in taken:
            changes[was] = _numbered(wanted, next(clashes))
        taken.add(changes[was])
    for column in group:
        new[column] = [changes.get(was, was) for was in old[column]]


def _numbered(value: Any, number: int) -> Any:
    if isinstance(value, bytes):
        return value + b" %d" % number
    return f"{value} {number}" if isinstance(value, str) else value + number


def _sanitized_sql(sql: str, sanitizer: Sanitizer) -> str:
    """A default, a check or a comment may name a person too."""
    return LITERAL_OR_COMMENT.sub(lambda found: sanitizer.text(found[1]) if found[1] else found[0], sql)


def _warnings(database: Database) -> Iterator[str]:
    for table in database.tables:
        if (index := INDEXES_OTHER_ROWS.search(table.sql)) and index[1]:
            yield f"The search index {table.name} keeps no text that could be sanitized, so it is left empty."
    if database.broken_links:
        yield f"Foreign keys that had no row already, and still have none: {database.broken_links:,}."
