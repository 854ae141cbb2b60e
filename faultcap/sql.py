"""SQL as a client sends it: its statements, what each does to which tables, and its values apart from its text."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import sqlglot
from sqlglot import exp

from faultcap.spec.journal import StatementKind

Dialect = Literal["postgres", "mysql"]

# sqlglot warns with the text of what it cannot read, and that text holds values. A filter outlasts the
# configuring of logging, which enables every logger again.
logging.getLogger("sqlglot").addFilter(lambda _: False)

_NUMBER = r"(?<![\w$.])(?:0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w$])"
_ESCAPED = r"'(?:[^'\\]++|\\.|'')*+'"
# Values are taken out by pattern, since that runs for every statement. sqlglot then reads each distinct rest once.
_TOKENS = {
    "postgres": re.compile(
        rf"""(?:[^'"$;/\-.\w]++|"[^"]*+"|(?![eEbBxXnN]')[^\W\d][\w$]*+|\.(?![0-9]))++"""
        rf"|(?P<comment>--[^\n]*|/\*.*?\*/)|(?P<end>;)|\$(?P<parameter>[0-9]{{1,5}})|(?P<number>{_NUMBER})"
        rf"|(?P<escaped>[eE]{_ESCAPED})|(?P<text>[bBxXnN]?'(?:[^']++|'')*+')"
        r"|(?P<dollars>(?P<tag>\$\w*\$)(?P<inside>.*?)(?P=tag))",
        re.DOTALL,
    ),
    "mysql": re.compile(
        rf"""(?:[^'"`?#;/\-.\w]++|`[^`]*+`|(?!(?:[bBxXnN]|_\w+ ?)')[^\W\d][\w$]*+|\.(?![0-9]))++"""
        rf"|(?P<comment>(?:--\s|#)[^\n]*|/\*.*?\*/)|(?P<end>;)|(?P<parameter>\?)|(?P<number>{_NUMBER})"
        rf"""|(?P<escaped>(?:[bBxXnN]|_\w+ ?)?(?:{_ESCAPED}|"(?:[^"\\]++|\\.|"")*+"))""",
        re.DOTALL,
    ),
}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "0": "\0", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_HOLE = "\0"
_FIRST_MARK = 7_000_000
"""A value is parsed as this plus its position, which a number can stand for in nearly every place."""
CURSOR = re.compile(r"declare\s.*?\scursor\s(?:.*?\s)??for\s", re.IGNORECASE | re.DOTALL)
_NAME = r"""((?:"[^"]+"|`[^`]+`|[\w$]+)(?:\.(?:"[^"]+"|`[^`]+`|[\w$]+))?)"""
_BULK = re.compile(rf"copy\s+{_NAME}.*?\s(?:from|(to))\s|load\s.*?\sinto\s+table\s+{_NAME}", re.IGNORECASE | re.DOTALL)
_QUERIES = frozenset(
    {"select", "with", "values", "table", "insert", "update", "delete", "replace", "merge", "truncate"}
)
_CALLS = frozenset({"call", "do", "execute"})
_CATALOGS = frozenset({"pg_catalog", "information_schema", "performance_schema"})
_HARMLESS = re.compile(r"set_config|current_\w+|pg_(?!.*lock)\w+|version|last_insert_id|now|database", re.IGNORECASE)
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable)


class Shape(NamedTuple):
    """What statements that differ only in their values have in common."""

    sql: str
    kind: StatementKind
    tables: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """For each value, the column that it is compared with or stored in, where there is one."""
    begins: bool = False
    """Whether it starts a transaction."""
    indirect: bool = False
    """Whether it runs a routine, which may use any table."""
    parsed: bool = True


class Parameter(NamedTuple):
    index_: int


class Statement(NamedTuple):
    text: str
    start: int
    """Where it begins in what was sent."""
    shape: Shape
    values: list[Any]

    def named_values(self, parameters: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        for position, value in enumerate(self.values):
            if isinstance(value, Parameter):
                value = parameters[value.index_] if 0 <= value.index_ < len(parameters) else None
            yield (self.shape.columns[position : position + 1] or ("",))[0] or "value", value


def statements_in(text: str, dialect: Dialect) -> list[Statement]:
    found: list[Statement] = []
    pieces: list[str] = []
    values: list[Any] = []
    start = done = marks = 0

    def close(end: int) -> None:
        if outline := " ".join("".join([*pieces, text[done:end]]).split()):
            found.append(Statement(text[start:end], start, _shape(outline, dialect), values))

    for token in _TOKENS[dialect].finditer(text):
        kind = token.lastgroup
        if kind is None:
            continue
        if kind == "end":
            close(token.start())
            pieces, values, start = [], [], token.end()
        else:
            pieces += text[done : token.start()], " " if kind == "comment" else _HOLE
            if kind == "parameter":
                values.append(Parameter(marks if dialect == "mysql" else int(token[kind]) - 1))
                marks += 1
            elif kind != "comment":
                values.append(_literal(token))
        done = token.end()
    close(len(text))
    return found


def with_parameters(text: str, dialect: Dialect, literals: Sequence[str]) -> str:
    """One statement with each parameter replaced by its literal, and with no comment. Raises IndexError."""
    marks = itertools.count()

    def replaced(token: re.Match[str]) -> str:
        if token.lastgroup == "parameter":
            return literals[next(marks) if dialect == "mysql" else int(token["parameter"]) - 1]
        return " " if token.lastgroup == "comment" else token[0]

    return _TOKENS[dialect].sub(replaced, text)


def called_in(text: str, dialect: Dialect) -> set[str]:
    """Every word before a bracket, in lower case: all the functions and some keywords, but no CTE."""
    outline = re.sub(r"(?i)(?:\bwith(?: recursive)?|,) [\w`\"]+ ?\([^()]*\) as \(", " ", without_values(text, dialect))
    return {name.lower() for name in re.findall(r"""([\w$]+)["`]?\s*\(""", outline)}


def without_values(text: str, dialect: Dialect) -> str:
    return _TOKENS[dialect].sub(lambda token: " " if token.lastgroup else token[0], text)


def table_name(schema: str, name: str, home: str = "public") -> str:
    """A table in the default schema goes by its name alone."""
    return name if schema in ("", home) else f"{schema}.{name}"


def _literal(token: re.Match[str]) -> Any:
    written = token[0]
    if token.lastgroup == "number":
        if written.isdecimal() and len(written) < 100:
            return int(written)
        with suppress(InvalidOperation):  # It is hexadecimal, or its exponent is past any number's.
            return Decimal(written)
        return written
    if token.lastgroup == "dollars":
        return token["inside"]
    quote = written[-1]
    inside = written[written.index(quote) + 1 : -1]
    if token.lastgroup == "escaped" and "\\" in inside:
        return re.sub(rf"(?s)\\(.)|{quote}({quote})", lambda each: each[2] or _ESCAPES.get(each[1], each[1]), inside)
    return inside.replace(quote * 2, quote)


@lru_cache(maxsize=4096)
def _shape(outline: str, dialect: Dialect) -> Shape:
    outline = outline.encode(errors="replace").decode()  # A name in another encoding must still fit in a journal.
    sql = outline.replace(_HOLE, "?")
    first, *rest = re.findall(r"[a-z]+", sql[:80].lower()) or [""]
    if first == "begin" or (first == "start" and rest[:1] == ["transaction"]):
        return Shape(sql, "other", begins=True)
    if first in ("commit", "end", "rollback", "abort") and "to" not in rest:
        return Shape(sql, "commit" if first in ("commit", "end") else "rollback", begins=rest[-2:] == ["and", "chain"])
    if first in _CALLS:
        return Shape(sql, "write", indirect=True)
    bulk = _BULK.match(sql)
    if cursor := CURSOR.match(outline):
        outline = outline[cursor.end() :]
    elif first == "copy":
        outline = outline[outline.find("(") : outline.lower().rfind(" to ")]
    elif first not in _QUERIES and not bulk:
        return Shape(sql, "other")
    try:
        if bulk:
            tables = (name_of(exp.to_table(bulk[1] or bulk[3], dialect=dialect), dialect),)
            return Shape(sql, "read", tables) if bulk[2] else Shape(sql, "write", tables, tables)
        return _parsed(sql, outline, dialect)
    except (sqlglot.errors.SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError):
        reads = first == "select"
        return Shape(sql, "read" if reads else "write", indirect=True, parsed=False)


def _parsed(sql: str, outline: str, dialect: Dialect) -> Shape:
    head, *pieces = outline.split(_HOLE)
    # A value right after the name of its type, as in `date '2027-01-31'`, must be text.
    marked = head + "".join(
        ("'{}'{}" if re.search(r"(?i)\b(date|time|timestamp(tz)?|zone|jsonb?|uuid) ?$", before) else " {} {}").format(
            _FIRST_MARK + position, piece
        )
        for position, (before, piece) in enumerate(zip([head, *pieces], pieces, strict=False))
    )
    # sqlglot reads neither MySQL's REPLACE nor a cast to oid[], and no table or column depends on either.
    tree = sqlglot.parse_one(re.sub(r"(?i)^replace\b", "INSERT", marked).replace("oid[]", "oid"), dialect=dialect)
    if isinstance(tree, exp.Command):
        raise ValueError("sqlglot kept it as text")
    own = {cte.alias for cte in tree.find_all(exp.CTE)}
    writes = list(tree.find_all(*_WRITES))
    written = {table for write in writes for table in _targets(write)}
    named = [table for table in tree.find_all(exp.Table) if table.name and not table.find_ancestor(exp.Lock)]
    aliases = {table.alias for table in named} - {table.name for table in named if table.alias == table.name}

    def names(tables: Any) -> tuple[str, ...]:
        real = (each for each in tables if each.name and (each.db or each.name not in own))
        return tuple(sorted({name_of(each, dialect) for each in real if not _is_catalog(each)}))

    tables = names(table for table in named if table.arg_key != "tables" or table.name not in aliases)
    columns = [""] * len(pieces)
    for literal in tree.find_all(exp.Literal):
        if literal.name.isdecimal() and 0 <= (position := int(literal.name) - _FIRST_MARK) < len(columns):
            columns[position] = _column_of(literal)
    calls = any(not _HARMLESS.fullmatch(call.name) for call in tree.find_all(exp.Anonymous))
    kind: StatementKind = "write" if writes else "read"
    return Shape(sql, kind, tables, names(written), tuple(columns), indirect=calls and not named)


def _targets(write: Any) -> list[exp.Table]:
    """MySQL's UPDATE and DELETE may change any of the tables that they join."""
    roots = write.expressions if isinstance(write, exp.TruncateTable) else [write.this]
    return [table for root in roots if root for table in root.find_all(exp.Table)]


def name_of(table: exp.Table, dialect: Dialect) -> str:
    if dialect == "mysql":
        return table.name
    schema, name = (
        "" if not part else part.name if part.args.get("quoted") else part.name.lower()
        for part in (table.args.get("db"), table.this)
    )
    return table_name(schema, name)


def _is_catalog(table: exp.Table) -> bool:
    return table.db.lower() in _CATALOGS or table.name.lower().startswith("pg_") or table.name.lower() == "dual"


def _column_of(literal: Any) -> str:
    node = literal
    while (parent := node.parent) is not None and not isinstance(parent, exp.Query):
        if isinstance(parent, exp.Predicate) and (column := parent.find(exp.Column)):
            return column.name
        if isinstance(parent, exp.Tuple) and isinstance(parent.parent, exp.Values):
            insert = parent.find_ancestor(exp.Insert)
            listed = insert.this.expressions if insert and isinstance(insert.this, exp.Schema) else []
            return listed[node.index].name if node.index < len(listed) else ""
        node = parent
    return ""
