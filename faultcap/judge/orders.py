"""Which orders of two interleaved requests can matter, and whether a journal shows that its order came about."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from faultcap.judge.progress import after_setup
from faultcap.spec.journal import ChangesRead, Journal, OrdersTried, StatementRan, StatementsMissed, Turn
from faultcap.spec.recipe import Before, Order, Recipe, Role, Step, interleaved, with_order

ANY = "*"
"""Stands for the tables of a routine or a view, which a statement does not name."""
Tables = set[tuple[str, str]]


class Footprints:
    """The tables that each request was seen to use and to write, in any of the journals."""

    def __init__(self, journals: Iterable[Journal]) -> None:
        self.used: dict[str | None, Tables] = {}
        self.written: dict[str | None, Tables] = {}
        self._real: Tables = set()
        self._unnamed: Tables = set()
        journals = list(journals)
        for journal in journals:
            named = {(each.database, table) for each in journal.of(StatementRan) for table in each.written}
            for read in journal.of(ChangesRead):
                self._real |= {(read.database, name) for name in read.tables}
                # A trigger or a cascade wrote these, on behalf of one of the writes.
                self._unnamed |= {(read.database, name) for name, table in read.tables.items() if table.any} - named
        for journal in journals:
            for statement in journal.of(StatementRan):
                self.used.setdefault(statement.step, set()).update(self.uses(statement))
                self.written.setdefault(statement.step, set()).update(self.writes(statement))

    def uses(self, statement: StatementRan) -> Tables:
        return self._known(statement, statement.tables) | self.writes(statement)

    def writes(self, statement: StatementRan) -> Tables:
        if statement.kind == "read" and not statement.indirect:
            return set()
        written = self._known(statement, statement.tables if statement.kind == "commit" else statement.written)
        return written | {each for each in self._unnamed if written and each[0] == statement.database}

    def _known(self, statement: StatementRan, names: Sequence[str]) -> Tables:
        tables = {(statement.database, name) for name in names}
        hidden = statement.indirect or not tables <= self._real or (statement.commits and not names)
        return tables | {(statement.database, ANY)} if hidden else tables

    def collides(self, statement: StatementRan, other: str) -> bool:
        """Whether it touches a table that one of the two requests writes and the other uses."""
        return _meet(self.writes(statement), self.used.get(other, set())) or _meet(
            self.uses(statement), self.written.get(other, set())
        )


def _meet(ours: Tables, theirs: Tables) -> bool:
    def covers(one: Tables, other: Tables) -> bool:
        return any((database, ANY) in one for database, _ in other)

    return bool(ours & theirs) or covers(ours, theirs) or covers(theirs, ours)


def serial_orders(group: Step) -> list[Order]:
    return [Order(first=member.id) for member in group.together]


def holding_orders(group: Step, serial: Sequence[Journal], others: Sequence[Journal] = ()) -> list[Order]:
    """From the journal of each serial order, in which that request ran first. The likeliest to fail come first."""
    footprints, ranked = Footprints([*serial, *others]), []
    for member, other, journal in zip(group.together, reversed(group.together), serial, strict=True):
        read: Tables = set()
        rank = 0
        for statement, before in places(journal, member.id):
            if footprints.collides(statement, other.id):
                # A write that rests on an earlier read is the usual race.
                rests_on_a_read = statement.kind == "write" and bool(footprints.writes(statement) & read)
                ranked.append(((not rests_on_a_read, rank := rank + 1), Order(first=member.id, before=before)))
            if statement.kind == "read":
                read |= footprints.uses(statement)
    return [order for _, order in sorted(ranked, key=lambda entry: entry[0])]


def places(journal: Journal, step: str) -> Iterator[tuple[StatementRan, Before]]:
    """Each read, write and commit of a step, with its place by role, which outlasts a change in its wording."""
    seen: Counter[tuple[str, Role, str | None]] = Counter()
    for statement in journal.of(StatementRan):
        if statement.step != step:
            continue
        own: Before | None = None
        for role, tables in _roles(statement):
            seen.update((statement.database, role, table) for table in (None, *tables))
            table = next(iter(tables), None)
            occurrence = seen[statement.database, role, table]
            own = own or Before(database=statement.database, statement=role, table=table, occurrence=occurrence)
        if own:
            yield statement, own


def _roles(statement: StatementRan) -> Iterator[tuple[Role, Sequence[str]]]:
    if statement.kind == "read":
        yield "read", statement.tables
    elif statement.kind == "write":
        yield "write", statement.written
    if statement.commits:
        yield "commit", statement.tables if statement.kind == "commit" else statement.written


def same_as(order: Order, journal: Journal, alone: Journal) -> Iterator[Order]:
    """The later holds that are this order over again. `alone` is the run in which its first request ran first.

    A read outside a transaction that gave the same rows after the other request as before it could as well have come
    before it.
    """
    if [turn.state for turn in journal.of(Turn)] != ["held", "ended"]:
        return
    here, there = ([each for each in run.of(StatementRan) if each.step == order.first] for run in (journal, alone))
    place = {statement.seq: before for statement, before in places(alone, order.first)}
    start = next((index for index, each in enumerate(there) if place.get(each.seq) == order.before), len(there))
    for ours, theirs, following in zip(here[start:], there[start:], there[start + 1 :], strict=False):
        if not ours.answer or ours.error or (ours.sql, ours.answer) != (theirs.sql, theirs.answer):
            return
        if following.seq in place:
            yield Order(first=order.first, before=place[following.seq])


def in_order_of(journal: Journal, recipe: Recipe) -> Recipe:
    """The recipe, set to try first the order that the journal shows, if it interleaves that request."""
    group = interleaved(recipe)
    for tried in journal.of(OrdersTried):
        if group and any(member.id == tried.order.first for member in group.together):
            return with_order(recipe, tried.order)
    return recipe


def was_held(journal: Journal) -> bool:
    return any(turn.state == "held" for turn in journal.of(Turn))


def overlapped(journal: Journal) -> bool:
    """Whether the second request reached the database while the first was held."""
    turns = journal.of(Turn)
    if not turns or turns[0].state != "held" or len(turns) < 2:
        return False
    between = journal.events[turns[0].seq : turns[1].seq]
    reached = any(isinstance(each, StatementRan) and each.step == turns[1].step for each in between)
    return reached or turns[1].state == "blocked"


def why_orders_show_nothing(recipe: Recipe, journal: Journal) -> str | None:
    """Why a run that interleaves cannot pass, if it cannot."""
    if (group := interleaved(recipe)) is None:
        return None
    tried = next(iter(journal.of(OrdersTried)), None)
    if tried is None:
        return f"the orders of {group.id} were not tried"
    return why_some_may_be_missing(journal) or tried.doubt


def why_some_may_be_missing(journal: Journal) -> str | None:
    """No request is held before a statement that the tap could not read."""
    if missed := [each for each in after_setup(journal) if isinstance(each, StatementsMissed)]:
        return f"some orders may be missing, since on {missed[0].database} {missed[0].reason}"
    return None
