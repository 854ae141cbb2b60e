"""Checks that the copied rows tell the truth.

A row that was left out looks like a missing row, and raises the same exceptions. So the copied rows are also kept in a
second database that the target never writes to, where each read can be compared with the source's.
"""

from collections.abc import Set
from typing import NamedTuple

from faultcap.cut.catalog import as_tables
from faultcap.cut.following import FEWEST_FOR_EACH, Follower
from faultcap.cut.queries import Block, Plan
from faultcap.cut.sources.opening import reader_of
from faultcap.cut.sources.source import Record, Unfollowed
from faultcap.runner.databases.engine import Server
from faultcap.sql import Shape

BROKEN_REFERENCE = {"23503", "23000"}
"""MySQL has only the second, for every constraint."""


class Doubt(NamedTuple):
    sql: str
    """With its values taken out."""
    reason: str

    def __str__(self) -> str:
        return f"`{self.sql[:300]}{'…' * (len(self.sql) > 300)}`: {self.reason}"


class Checker:
    def __init__(self, follower: Follower, server: Server) -> None:
        self._follower = follower
        self._copy = server.beside("faultcap_copy")
        self._copy.load_schema(follower.source.schema())
        self._local = reader_of(self._copy)

    def close(self) -> None:
        self._local.close()
        self._copy.close()

    def doubts(self, errors: Set[str | None] = frozenset()) -> list[Doubt]:
        """The statements that may have seen what the source does not hold. With a bound, missing rows are copied.

        `errors` are the SQLSTATEs that they met.
        """
        with self._follower.lock:
            self._copy.put(as_tables(self._follower.rows), in_place_of=self._follower.source.catalog.tables)
            found = ((shape, self._doubt(text, shape, errors)) for text, shape in self._follower.seen.items())
            return [Doubt(shape.sql, reason) for shape, reason in found if reason]

    def _doubt(self, text: str, shape: Shape, errors: Set[str | None]) -> str | None:
        whole, why = self._follower.hidden_tables(text, shape), "a routine or a trigger reads it"
        try:
            plan = self._follower.plan(text)
            for block in plan.blocks:
                if reason := self._compare(block, plan):
                    return reason
            met = (rows for each in plan.stored for rows in self._follower.met_by(*each))
            if any(rows and rows.keys().isdisjoint(self._follower.rows) for rows in met):
                return "it would have met a row that was left out"
            if plan.referred and errors & BROKEN_REFERENCE:
                whole += [self._follower.source.catalog.tables[name] for name in sorted(plan.referred)]
                why = "it computes the key of a row that it refers to"
        except Unfollowed as error:
            whole, why = whole + self._follower.named_tables(shape), str(error)
        for table in whole:
            held = sum(identity.table == table.name for identity in self._follower.rows)
            if self._follower.whole(table, held) is None:
                return f"it could not be followed, since {why}, and {table.name} is too large to copy whole"
        return None

    def _compare(self, block: Block, plan: Plan) -> str | None:
        reason = self._difference(block) if block.tables else None
        if reason and self._follower.bound:
            self._mend(block, plan)
        free = (child for child in block.children if not child.marks and not block.tables)
        return reason or next(filter(None, (self._compare(child, plan) for child in free)), None)

    def _difference(self, block: Block) -> str | None:
        selected = [*block.shown, *block.keys]
        ours = self._local.records(block.query(selected, {}))
        if len(ours) <= block.offset and not block.groups:
            theirs = self._follower.ask(block.query([], {}, rest=f"LIMIT {block.offset + 1}"))
            return "it found nothing, and the source has rows for it" if len(theirs) > block.offset else None
        if ours and not set(ours) <= set(self._follower.ask(block.query(selected, {}, self._among(block, ours)))):
            return "it gave a row that the source does not give"
        if block.limit is not None and block.order and not block.groups:
            page = block.query(block.keys, {}, rest=f"{block.order} LIMIT {block.limit + block.offset}")
            first, present = self._follower.ask(page), {record[-len(block.keys) :] for record in ours}
            # With all of the source's first rows here, any other is one that ties with them.
            if not set(first) <= present and not set(self._local.records(page)) <= set(first):
                return "its first rows are not the source's"
        return None

    def _among(self, block: Block, records: list[Record], tables: int | None = None) -> str:
        """The condition that a row is made of these records' rows, which end with their keys."""
        conditions, at = [], -len(block.keys)
        for table, expressions in block.tables[:tables]:
            for name, expression in zip(table.key, expressions, strict=True):
                values = {record[at] for record in records}
                listed = ", ".join(sorted(map(self._follower.source.literal, values - {None})))
                if table.columns[name] != "other":
                    choices = [f"{expression} IN ({listed})"] * bool(listed) + [f"{expression} IS NULL"] * (
                        None in values
                    )
                    conditions.append(f"({' OR '.join(choices)})")
                at += 1
        return " AND ".join(conditions)

    def _mend(self, block: Block, plan: Plan) -> None:
        """A row that was copied for another statement may lack the rows that keep it out of this one's answer."""
        assert self._follower.bound
        records = self._local.records(block.query([*block.keys, *block.exports.values()], {}))
        if records:
            first = self._among(block, [record[: len(block.keys)] for record in records], 1)
            most = max(self._follower.bound, FEWEST_FOR_EACH * len(records))
            self._follower.take_keys(
                block, self._follower.ask(block.query(block.keys, {}, first, f"LIMIT {most}", filtered=False)), plan
            )
            self._follower.follow_children(block, records, {}, self._follower.bound, plan)
