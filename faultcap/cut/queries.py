"""Turns a statement into queries for the keys of the rows that it would use.

Each SELECT block keeps its joins, conditions and order. A subquery is asked once for each outer row, with that row's
values written in, since MariaDB has no lateral join.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlglot
from sqlglot import exp

from faultcap.cut.catalog import Table
from faultcap.cut.sources.source import Source, Unfollowed
from faultcap.sql import CURSOR, name_of

MARK = re.compile(r"__faultcap_\d+__")
CLOCKS = re.compile(r"now|sysdate|utc_timestamp|(clock|statement|transaction)_timestamp", re.IGNORECASE)
DEEPEST_VIEW = 20


@dataclass
class Block:
    """One SELECT. Its parts are SQL, in which a mark stands for a value of an outer row."""

    prefix: str
    source: str
    where: str
    order: str = ""
    limit: int | None = None
    offset: int = 0
    tables: list[tuple[Table, list[str]]] = field(default_factory=list)
    """Each with the expressions for its key."""
    shown: list[str] = field(default_factory=list)
    """What it selects, without aggregates."""
    exports: dict[str, str] = field(default_factory=dict)
    """By mark, what its subqueries need of each row."""
    children: list["Block"] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    having: str = ""

    @property
    def keys(self) -> list[str]:
        return [key for _, keys in self.tables for key in keys]

    def query(
        self, selected: list[str], marks: Mapping[str, str], also: str = "", rest: str = "", *, filtered: bool = True
    ) -> str:
        conditions = " AND ".join(f"({each})" for each in (self.where if filtered else "", also) if each)
        where = conditions and f"WHERE {conditions}"
        text = f"{self.prefix} SELECT {', '.join(selected) or 1} {self.source} {where} {rest}"
        return MARK.sub(lambda mark: marks.get(mark[0], mark[0]), text)

    @property
    def marks(self) -> set[str]:
        """Those that it takes from the blocks around it."""
        own = set(MARK.findall(" ".join([self.source, self.where, self.order, self.having, *self.exports.values()])))
        return own.union(*(child.marks - self.exports.keys() for child in self.children))


@dataclass
class Plan:
    blocks: list[Block] = field(default_factory=list)
    stored: list[tuple[Table, dict[str, str]]] = field(default_factory=list)
    """The constants that it writes into a row, by column. Unique and foreign keys check them against other rows."""
    deletes: list[Table] = field(default_factory=list)
    referred: set[str] = field(default_factory=set)
    """The tables that it writes a reference to, by a value that it does not spell out."""


def plan_for(text: str, source: Source, now: str) -> Plan:
    """`now` is the moment that the statement's own clock is taken to show. Raises Unfollowed."""
    text = text.strip()
    if cursor := CURSOR.match(text):
        text = text[cursor.end() :]
    try:
        tree = sqlglot.parse_one(re.sub(r"(?i)^replace\b", "INSERT", text), dialect=source.engine)
        return _Planner(source, now).plan(tree)
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise Unfollowed("its SQL could not be read") from None


class _Planner:
    def __init__(self, source: Source, now: str) -> None:
        self._source = source
        self._catalog = source.catalog
        self._dialect: Any = source.engine
        self._now = now
        self._numbers = itertools.count()
        self._plan = Plan()
        self._prefix = ""
        self._recursive: set[str] = set()

    def plan(self, tree: Any) -> Plan:
        tree = self._at_a_fixed_time(self._without_names(exp.Subquery(this=tree), 0)).this
        for write in reversed(list(tree.find_all(exp.Insert, exp.Update, exp.Delete))):
            self._note(write)
            if write is tree:
                tree = self._as_read(write)
            else:
                write.replace(self._as_read(write))
        if not isinstance(tree, exp.Query):
            raise Unfollowed("it is not a kind of statement that can be followed")
        withs = list(tree.find_all(exp.With))
        ctes = [cte for each in withs for cte in each.pop().expressions]
        if ctes:
            recursive = any(each.args.get("recursive") for each in withs)
            self._prefix = self._sql(exp.With(expressions=ctes, recursive=recursive))
        self._plan.blocks += [
            self._block(select) for query in (tree, *(cte.this for cte in ctes)) for select in _branches(query)
        ]
        return self._plan

    def _sql(self, node: Any) -> str:
        return str(node.sql(dialect=self._dialect, comments=False))

    def _without_names(self, tree: Any, depth: int) -> Any:
        """With each view and plain CTE written out where it is used, so that the conditions on it reach its rows."""
        if depth > DEEPEST_VIEW:
            raise Unfollowed("its views nest too deeply")
        for cte in list(tree.find_all(exp.CTE)):
            scope = cte.parent.parent
            uses = [each for each in scope.find_all(exp.Table) if each.name == cte.alias and not each.db]
            inner = [each for each in uses if each.find_ancestor(exp.CTE) is cte]
            if (
                isinstance(cte.this, exp.Query)
                and not (inner and cte.parent.args.get("recursive"))
                and not cte.alias_column_names
            ):
                for use in uses:
                    if not any(use is each for each in inner):
                        _write_out(use, cte.this.copy())
                (cte.parent if len(cte.parent.expressions) == 1 else cte).pop()
            else:
                self._recursive.add(cte.alias)
        for table in list(tree.find_all(exp.Table)):
            if self._dialect == "mysql":
                table.set("db", None)
            if table.name and (view := self._catalog.views.get(name_of(table, self._dialect))):
                if isinstance(table.parent, exp.Insert | exp.Update | exp.Delete | exp.Schema):
                    raise Unfollowed("it writes through a view")
                query = sqlglot.parse_one(view, dialect=self._dialect)
                _write_out(table, self._without_names(exp.Subquery(this=query), depth + 1).this)
        for column in tree.find_all(exp.Column):
            column.set("db", None)
        for lock in list(tree.find_all(exp.Lock, exp.Into)):
            lock.pop()
        return tree

    def _at_a_fixed_time(self, tree: Any) -> Any:
        for node in list(tree.find_all(exp.CurrentTimestamp, exp.CurrentDate, exp.Anonymous)):
            if not isinstance(node, exp.Anonymous) or CLOCKS.fullmatch(node.name):
                kind = (
                    "DATE"
                    if isinstance(node, exp.CurrentDate)
                    else "DATETIME"
                    if self._dialect == "mysql"
                    else "TIMESTAMPTZ"
                )
                node.replace(exp.cast(exp.Literal.string(self._now), kind))
        return tree

    def _table(self, node: Any) -> Table | None:
        if not isinstance(node, exp.Table) or not node.name or (node.name in self._recursive and not node.db):
            return None
        return self._catalog.tables.get(name_of(node, self._dialect))

    def _note(self, write: Any) -> None:
        target = write.this.this if isinstance(write.this, exp.Schema) else write.this
        if (table := self._table(target)) is None:
            return
        if isinstance(write, exp.Delete):
            self._plan.deletes.append(table)
            return
        rows = [[(each.this.name, each.expression) for each in write.expressions if isinstance(each, exp.EQ)]]
        if isinstance(write, exp.Insert):
            named = [each.name for each in write.this.expressions] if target is not write.this else table.columns
            if isinstance(write.expression, exp.Values):
                rows = [list(zip(named, row.expressions, strict=False)) for row in write.expression.expressions]
            elif write.expression:
                rows = [[(name, write.expression) for name in named]]
        folded = {column.lower(): column for column in table.columns}
        for row in rows:
            values = {folded.get(name.lower(), name): value for name, value in row}
            computed = {name for name, value in values.items() if value.find(exp.Column, exp.Query)}
            constants = {
                name: self._sql(value)
                for name, value in values.items()
                if value.find(exp.Literal, exp.HexString) and name not in computed
            }
            self._plan.stored.append((table, constants))
            self._plan.referred |= {link.table for link in table.links if computed & set(link.columns)}

    def _as_read(self, write: Any) -> Any:
        """The SELECT that uses the same rows."""
        if isinstance(write, exp.Insert):
            given = write.expression
            read = given if isinstance(given, exp.Query) else exp.Select(expressions=[*_subqueries(given), exp.Null()])
        else:
            returned = write.args["returning"].expressions if write.args.get("returning") else []
            values = [query for each in write.expressions for query in _subqueries(each)]
            read = exp.Select(expressions=[*returned, *values] or [exp.Null()]).from_(write.this, copy=False)
            more = write.args.get("from_") or write.args.get("from")
            for other in [more.this] if more else write.args.get("using") or []:
                read.append("joins", exp.Join(this=other))
            for key in ("where", "order", "limit"):
                read.set(key, write.args.get(key))
        if own := next((each for each in write.iter_expressions() if isinstance(each, exp.With)), None):
            read.set(own.arg_key or "", own)
        return read

    def _block(self, select: Any) -> Block:
        block = Block(self._prefix, "", "")
        keys = self._keys(select, block)
        block.tables = [(table, [self._sql(key) for key in own]) for table, own in keys]
        for subquery in _inner_queries(select):
            block.children += self._children(subquery, block)
        parts = [select.find(exp.From) if _sources(select) else None, *select.args.get("joins", ())]
        block.source = " ".join(self._sql(part) for part in parts if part)
        block.where = self._sql(select.args["where"].this) if select.args.get("where") else ""
        block.limit, block.offset = _number(select.args.get("limit")), _number(select.args.get("offset")) or 0
        order = select.args["order"].expressions if select.args.get("order") else []
        ordered = [self._resolved(each.copy(), select) for each in order]
        if select.args.get("group"):
            block.groups = [
                self._sql(self._resolved(exp.Ordered(this=each.copy()), select).this)
                for each in select.args["group"].expressions
            ]
            block.having = (
                self._sql(self._resolved(exp.Ordered(this=select.args["having"].this.copy()), select).this)
                if select.args.get("having")
                else ""
            )
        elif extreme := _extreme(select):
            ordered = [exp.Ordered(this=extreme.this.copy(), desc=isinstance(extreme, exp.Max), nulls_first=False)]
        usable = [each for each in map(self._sql, ordered) if not self._source.has_effects(each)]
        block.order = (
            f"ORDER BY {', '.join(usable)}"
            if usable and (block.groups or not any(_aggregates(each) for each in ordered))
            else ""
        )
        if not _summarizes(select):
            plain = (each for each in select.expressions if not each.find(exp.AggFunc, exp.Window, exp.Rand))
            block.shown = [text for text in map(self._sql, plain) if not self._source.has_effects(text)]
        if select.args.get("distinct") or (_summarizes(select) and not block.groups):
            block.limit, block.offset = None, 0  # It counts rows that the query for keys does not have.
        return block

    def _resolved(self, ordered: Any, select: Any) -> Any:
        """With a position or an alias replaced by what it stands for."""
        if ordered.this.is_int and 0 < int(ordered.this.name) <= len(select.expressions):
            ordered.set("this", select.expressions[int(ordered.this.name) - 1].unalias().copy())
            return ordered
        aliases = {each.alias: each.this for each in select.expressions if isinstance(each, exp.Alias)}
        for column in list(ordered.find_all(exp.Column)):
            if not column.table and column.name in aliases and not column.parent_select:
                column.replace(aliases[column.name].copy())
        return ordered

    def _keys(self, select: Any, block: Block) -> list[tuple[Table, list[Any]]]:
        """The keys of its tables. A derived table that only filters and joins is made to pass its own on."""
        keys: list[tuple[Table, list[Any]]] = []
        for source in _sources(select):
            alias = source.args["alias"].this if source.args.get("alias") else source.this
            if table := self._table(source):
                keys.append((table, [exp.column(name, quoted=True) for name in table.key]))
                for column in keys[-1][1]:
                    column.set("table", alias.copy())
            elif isinstance(source, exp.Subquery | exp.Lateral) and (
                query := source.find(exp.Select, exp.SetOperation)
            ):
                if (
                    isinstance(source, exp.Lateral)
                    or not _only_filters(query)
                    or source.alias_column_names
                    or not source.alias
                ):
                    block.children += self._children(query, block)
                    continue
                inner, ties = query.copy(), list[Any]()
                for table, own in self._keys(query, Block("", "", "")):
                    names = [f"faultcap_key_{next(self._numbers)}" for _ in own]
                    query.select(*map(exp.alias_, own, names), copy=False)
                    keys.append((table, [exp.column(name, table=alias.copy()) for name in names]))
                    ties = ties or [
                        (key, outer)
                        for key, outer in zip(own, keys[-1][1], strict=True)
                        if not key.name.startswith("faultcap_key_")
                    ]
                if any(each is not inner for each in inner.find_all(exp.Select)):
                    # Its own subqueries are followed for just the rows that the outer block chose.
                    for key, outer in ties[:1]:
                        inner.where(exp.EQ(this=key.copy(), expression=self._exported(outer, block)), copy=False)
                    block.children += self._children(inner, block)
        return keys

    def _children(self, query: Any, block: Block) -> Iterator[Block]:
        around = query.parent.parent if isinstance(query.parent, exp.Subquery) else query.parent
        for select in _branches(query):
            inner = select.copy()
            for column in list(inner.find_all(exp.Column)):
                if not self._is_own(column):
                    column.replace(self._exported(column, block))
            one_will_do = isinstance(around, exp.Exists)
            if (
                isinstance(around, exp.In)
                and _only_filters(inner)
                and not isinstance(around.this, exp.Tuple)
                and not _aggregates(around.this)
            ):
                wanted = self._exported(around.this, block)
                inner.where(exp.EQ(this=inner.expressions[0].unalias().copy(), expression=wanted), copy=False)
                one_will_do = True
            child = self._block(inner)
            if one_will_do and not _summarizes(inner):
                child.limit = 1
            yield child

    def _exported(self, node: Any, block: Block) -> Any:
        text = self._sql(node)
        mark = next(
            (mark for mark, each in block.exports.items() if each == text), f"__faultcap_{next(self._numbers)}__"
        )
        block.exports[mark] = text
        return exp.Var(this=mark)

    def _is_own(self, column: Any) -> bool:
        """Whether it belongs to a block inside the subquery, which has been cut loose from those around it."""
        select = column.parent_select
        while select is not None:
            for source in _sources(select):
                table = self._table(source)
                if column.table:
                    if column.table.lower() == source.alias_or_name.lower():
                        return True
                elif table is None or column.name.lower() in map(str.lower, [*table.columns, *table.generated]):
                    return True
            if not column.table and any(
                isinstance(each, exp.Alias) and each.alias == column.name for each in select.expressions
            ):
                return True
            select = select.parent_select
        return False


def _write_out(use: Any, query: Any) -> None:
    alias = use.args.get("alias") or exp.TableAlias(this=use.this)
    use.replace(exp.Subquery(this=query, alias=alias, joins=use.args.get("joins")))


def _branches(query: Any) -> Iterator[Any]:
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        for side in (query.this, query.expression):
            yield from _branches(side)
    elif isinstance(query, exp.Select):
        yield query


def _sources(select: Any) -> list[Any]:
    """What its FROM and its joins name, with joins in brackets opened."""

    def opened(node: Any) -> Iterator[Any]:
        if (
            isinstance(node, exp.Subquery)
            and not node.alias
            and not isinstance(node.unnest(), exp.Select | exp.SetOperation)
        ):
            yield from opened(node.this)
        else:
            yield node
        for join in node.args.get("joins") or ():
            yield from opened(join.this)

    parts = (each for each in select.iter_expressions() if isinstance(each, exp.From | exp.Join))
    return [source for part in parts for source in opened(part.this)]


def _inner_queries(select: Any) -> Iterator[Any]:
    """The subqueries in its expressions, and not those that it selects from."""
    derived = [source for source in _sources(select) if isinstance(source, exp.Subquery | exp.Lateral)]

    def stops(node: Any) -> bool:
        return node is not select and (
            isinstance(node, exp.Select | exp.SetOperation) or any(node is each for each in derived)
        )

    return iter(
        [
            node
            for node in select.walk(prune=stops)
            if node is not select and isinstance(node, exp.Select | exp.SetOperation)
        ]
    )


def _subqueries(node: Any) -> list[Any]:
    found = node.walk(prune=lambda each: isinstance(each, exp.Subquery)) if node else ()
    return [each.copy() for each in found if isinstance(each, exp.Subquery)]


def _aggregates(node: Any) -> bool:
    inside = node.walk(prune=lambda each: each is not node and isinstance(each, exp.Select | exp.Window))
    return any(isinstance(each, exp.AggFunc) for each in inside)


def _extreme(select: Any) -> Any:
    """Its own MAX or MIN, whose row is the one that matters."""
    found = (each for item in select.expressions for each in item.find_all(exp.Max, exp.Min))
    return next((each for each in found if each.parent_select is select and not each.find_ancestor(exp.Window)), None)


def _summarizes(select: Any) -> bool:
    return bool(select.args.get("group") or select.args.get("having")) or any(map(_aggregates, select.expressions))


def _only_filters(query: Any) -> bool:
    """Whether each of its rows is one combination of its tables' rows, whatever other rows there are."""
    if not isinstance(query, exp.Select) or _summarizes(query):
        return False
    return not any(query.args.get(key) for key in ("distinct", "limit", "offset")) and not query.find(exp.Window)


def _number(clause: Any) -> int | None:
    literal = clause.find(exp.Literal) if clause else None
    return int(literal.name) if literal and literal.name.isdecimal() else None
