"""Copies from the source the rows that the target's statements would use, with the rows that those refer to."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache

from faultcap.cut.catalog import RowId, Rows, Table, as_tables, values_of
from faultcap.cut.queries import Block, Plan, plan_for
from faultcap.cut.sources.source import Record, Source, Unfollowed
from faultcap.errors import Refusal
from faultcap.runner.databases.engine import Server
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.tap.connection import Sent, Transaction
from faultcap.runner.tap.tap import Tap
from faultcap.sql import Shape, called_in, with_parameters

LONGEST_PAGE = 101
"""A statement's own LIMIT up to this is followed in full, whatever the bound."""
FEWEST_FOR_EACH = 3
Marks = Mapping[str, str]


class Follower:
    """A watcher of the tap. While it has a `bound`, rows are copied in before each statement is passed on."""

    def __init__(self, source: Source, server: Server, now: str, budget: int) -> None:
        self.source = source
        self.rows: Rows = {}
        """Those that the database is meant to hold."""
        self.read: Rows = {}
        """All that ever came from the source."""
        self.bound: int | None = None
        self.truncated = False
        self.excluded: Callable[[RowId], bool] = lambda _: False
        self.seen: dict[str, Shape] = {}
        """The statements since it was last cleared, with their parameters written in."""
        self._server = server
        self._budget = budget
        self.lock = threading.RLock()
        self._failure: Refusal | None = None
        self._fresh: Rows = {}
        self.ask = cache(source.records)
        self._where = cache(lambda table, where: source.rows(source.catalog.tables[table], where, FEWEST_FOR_EACH))
        self.plan = cache(lambda text: plan_for(text, source, now))

    def origin(self, transaction: Transaction) -> None:
        return None

    def after(self, tap: Tap, sent: Sent) -> None:
        pass

    def before(self, tap: Tap, sent: Sent) -> None:
        shape = sent.statement.shape
        if tap.server is not self._server or not (shape.tables or shape.indirect) or self._failure:
            return
        with self.lock:
            try:
                text = with_parameters(
                    sent.statement.text, sent.connection.dialect, [*map(self.source.literal, sent.parameters)]
                )
            except IndexError:
                return  # It failed as it was being prepared.
            self.seen[text] = shape
            if self.bound is None:
                return
            try:
                self._follow(text, shape)
            except Refusal as refusal:
                self._failure = refusal
            fresh, self._fresh = self._fresh, {}
            # The target's own transaction may stand in the way. The next run then starts with these rows.
            with suppress(WorkspaceError):
                if fresh:
                    self._server.put(as_tables(fresh))

    def raise_failure(self) -> None:
        """What went wrong with the source in one of the tap's threads."""
        if self._failure:
            raise self._failure

    def take(self, rows: Rows) -> None:
        """Add rows of the source, with all that they refer to."""
        catalog = self.source.catalog
        rows = {
            identity: row for identity, row in rows.items() if identity not in self.rows and not self.excluded(identity)
        }
        while rows:
            self.rows |= rows
            self.read |= rows
            self._fresh |= rows
            if len(self.read) > self._budget:
                raise Refusal(
                    f"The cut read more than {self._budget:,} rows, and wrote nothing. Raise --max-rows.",
                    code="row_budget_spent",
                )
            wanted: dict[tuple[str, tuple[str, ...]], set[Record]] = {}
            for identity, row in rows.items():
                for link in catalog.tables[identity.table].links:
                    if None not in (values := values_of(row, link.columns)):
                        wanted.setdefault((link.table, link.theirs), set()).add(values)
            rows = {}
            for (name, columns), tuples in wanted.items():
                rows |= self._with(catalog.tables[name], columns, tuples)
            rows = {identity: row for identity, row in rows.items() if identity not in self.rows}

    def _with(self, table: Table, columns: tuple[str, ...], tuples: Iterable[Record]) -> Rows:
        if columns != table.key or columns != table.primary:
            return self.source.rows_with(table, columns, tuples)
        identities = [RowId(table.name, key) for key in tuples]
        unread = [each.key for each in identities if each not in self.read]
        return {each: self.read[each] for each in identities if each in self.read} | self.source.rows_with(
            table, columns, unread
        )

    def _follow(self, text: str, shape: Shape) -> None:
        assert self.bound
        whole = self.hidden_tables(text, shape)
        try:
            plan = self.plan(text)
            for block in plan.blocks:
                self._follow_block(block, {}, self.bound, plan)
            for table, constants in plan.stored:
                for met in self.met_by(table, constants):
                    self.take(met)
        except Unfollowed:
            whole += self.named_tables(shape)
        for table in whole:
            rows = self.whole(table, self.bound)
            self.truncated |= rows is None
            self.take(rows or {})

    def _follow_block(self, block: Block, marks: Marks, bound: int, plan: Plan) -> None:
        records: list[Record] = []
        if block.groups:
            groups = self._bounded(
                block,
                block.groups,
                marks,
                "",
                f"GROUP BY {', '.join(block.groups)} {block.having and 'HAVING'} {block.having} {block.order}",
                bound,
            )
            for group in groups:
                same = " AND ".join(map(self._equals, block.groups, group))
                most = max(FEWEST_FOR_EACH, bound // len(groups))
                found = self.ask(block.query([*block.keys, *block.exports.values()], marks, same, f"LIMIT {most}"))
                self.truncated |= len(found) == most
                records += found
        elif block.source:
            records = self._bounded(block, [*block.keys, *block.exports.values()], marks, "", block.order, bound)
        else:
            records = [()]
        self.take_keys(block, records, plan)
        self.follow_children(block, records, marks, bound, plan)

    def _bounded(
        self, block: Block, selected: list[str], marks: Marks, also: str, rest: str, bound: int
    ) -> list[Record]:
        own = None if block.limit is None else block.limit + block.offset
        most = own if own is not None and own <= max(bound, LONGEST_PAGE) else bound
        records = self.ask(block.query(selected, marks, also, f"{rest} LIMIT {most}"))
        self.truncated |= len(records) == most != own
        return records

    def follow_children(self, block: Block, records: list[Record], marks: Marks, bound: int, plan: Plan) -> None:
        for child in block.children:
            needed = child.marks
            exported = (zip(block.exports, record[len(block.keys) :], strict=False) for record in records)
            choices = dict.fromkeys(
                tuple((mark, self.source.literal(value)) for mark, value in each if mark in needed) for each in exported
            )
            # With no outer row, one that needs none still shows why there is none.
            for choice in choices or ([()] if needed <= marks.keys() else []):
                self._follow_block(
                    child, {**marks, **dict(choice)}, max(FEWEST_FOR_EACH, bound // max(len(choices), 1)), plan
                )

    def take_keys(self, block: Block, records: list[Record], plan: Plan) -> None:
        for table, keys in self._keys_in(block, records):
            rows = self._with(table, table.key, keys)
            self.take(rows)
            if any(table is each for each in plan.deletes):
                self._follow_deletion(table, rows)

    def _keys_in(self, block: Block, records: list[Record]) -> Iterator[tuple[Table, set[Record]]]:
        start = 0
        for table, expressions in block.tables:
            found = (record[start : start + len(expressions)] for record in records)
            rows = (
                {name: self.source.cell(table.columns[name], raw) for name, raw in zip(table.key, key, strict=True)}
                for key in found
            )
            yield table, {values_of(row, table.key) for row in rows if any(each is not None for each in row.values())}
            start += len(expressions)

    def _follow_deletion(self, table: Table, rows: Rows) -> None:
        """The rows that refer to one may go with it, or forbid that it goes."""
        for other in self.source.catalog.tables.values():
            for link in other.links:
                if link.table == table.name:
                    tuples = {values_of(row, link.theirs) for row in rows.values()}
                    self.take(self.source.rows_with(other, link.columns, tuples, self.bound))

    def met_by(self, table: Table, constants: Mapping[str, str]) -> Iterator[Rows]:
        """Key by key, the source's rows that a written value collides with or refers to."""
        checks = [(table, columns, columns) for columns in table.uniques]
        checks += [(self.source.catalog.tables[link.table], link.theirs, link.columns) for link in table.links]
        for other, theirs, ours in checks:
            if constants.keys() >= set(ours):
                where = " AND ".join(
                    f"{self.source.name(name)} = {constants[own]}" for name, own in zip(theirs, ours, strict=True)
                )
                if not self.source.has_effects(where):
                    yield self._where(other.name, where)

    def _equals(self, expression: str, value: object) -> str:
        return f"({expression}) IS NULL" if value is None else f"({expression}) = {self.source.literal(value)}"

    def named_tables(self, shape: Shape) -> list[Table]:
        catalog = self.source.catalog
        views = " ".join(catalog.views.get(name, "") for name in shape.tables)
        return [catalog.tables[name] for name in shape.tables if name in catalog.tables] + self._tables_in(views)

    def hidden_tables(self, text: str, shape: Shape) -> list[Table]:
        """Those that a routine or a trigger may read, by conditions that cannot be known."""
        catalog = self.source.catalog
        bodies = [catalog.tables[name].triggers for name in shape.written if name in catalog.tables]
        unread, known = [text, *bodies, *(catalog.views.get(name, "") for name in shape.tables)], set[str]()
        while unread:
            called = (called_in(unread.pop(), self._server.dialect) & catalog.routines.keys()) - known
            known |= called
            unread += [catalog.routines[name] for name in called]
        unparsed = [] if shape.parsed and not shape.sql.lower().startswith("do") else [text]
        return self._tables_in(" ".join([*bodies, *unparsed, *(catalog.routines[name] for name in sorted(known))]))

    def _tables_in(self, text: str) -> list[Table]:
        names = re.findall(r"""(?i)\b(?:from|join|update|using)[\s(]+(?:only\s+)?([\w$"`.]+)""", text)
        read = {re.sub(r'["`]', "", name).lower().rpartition(".")[2] for name in names}
        return [table for name, table in self.source.catalog.tables.items() if name.lower().rpartition(".")[2] in read]

    def whole(self, table: Table, most: int) -> Rows | None:
        [(count,)] = self.ask(f"SELECT count(*) FROM (SELECT 1 FROM {table.reference} LIMIT {most + 1}) some_rows")
        return self.source.rows(table) if int(count) <= most else None
