"""Whether an order of two requests ended as one of the two serial orders does, noise aside."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from faultcap.judge.compare.canonical import encode
from faultcap.judge.compare.identities import NAME_PARTS, names_an_id
from faultcap.judge.compare.noise import TIME
from faultcap.spec.journal import ChangesRead, Journal, SerialCompared, TableChanges
from faultcap.spec.observations import Observations

NUMBER = re.compile(r"(?<![\w.])\d+(?!\w|\.\d)")
NAMED_AT_MOST = 10

Noise = set[tuple[str, str]]
"""Each a table and one of its columns."""


class Ending:
    """A run's statuses and changes. Which row gets which new id depends on the order, and rightly so."""

    def __init__(self, journal: Journal) -> None:
        reads = journal.of(ChangesRead)
        self.statuses = {step: answer["status"] for step, answer in Observations.of(journal).steps.items()}
        self.tables = {
            f"{read.database}.{name}": table for read in reads for name, table in read.tables.items() if table.any
        }
        unread = journal.manifest.databases.keys() - {read.database for read in reads if not read.error}
        self.unread = unread | {name for name, table in self.tables.items() if table.error}
        self.new_ids = {
            f"{read.database}.{name}": {str(row[key]) for row in table.inserted}
            if (key := _numbered_by(table))
            else set()
            for read in reads
            for name, table in read.tables.items()
        }

    def rows(self, name: str, noise: Noise, ids: "NewIds") -> list[dict[str, Any]]:
        table = self.tables.get(name, TableChanges())

        def steady(rows: list[dict[str, Any]], own_id: str | None = None) -> list[dict[str, Any]]:
            return [
                {key: ids.steady(item, key) for key, item in row.items() if (name, key) not in noise and key != own_id}
                for row in rows
            ]

        updated = [new for old, new in zip(steady(table.previous), steady(table.updated), strict=True) if old != new]
        changes = steady(table.inserted, _numbered_by(table)), updated, steady(table.deleted)
        return [{**row, "": kind} for kind, rows in enumerate(changes) for row in rows]


class NewIds:
    """Those of all the runs that are compared, so that a number means the same in each."""

    def __init__(self, endings: Sequence[Ending]) -> None:
        self._by_table: dict[str, set[str]] = defaultdict(set)
        for ending in endings:
            for name, ids in ending.new_ids.items():
                self._by_table[name] |= ids
        self._all = set[str]().union(*self._by_table.values())
        self._for = cache(self._referred_to_by)

    def _referred_to_by(self, field: str) -> set[str]:
        """`user_id` holds a user's id if a table has such a name. `object_id` may hold any."""
        word = "".join(NAME_PARTS.findall(field)[-2:-1]).lower()
        named = [ids for name, ids in self._by_table.items() if word and word in name.partition(".")[2].lower()]
        return set[str]().union(*named) if named else self._all

    def steady(self, value: Any, field: str) -> Any:
        if isinstance(value, dict):
            return {key: self.steady(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.steady(item, field) for item in value]
        if isinstance(value, str) and TIME.fullmatch(value):
            return "a time"
        if names_an_id(field) and str(value) in self._for(field):
            return "a new id"
        if isinstance(value, str) and not NUMBER.fullmatch(value):
            return NUMBER.sub(lambda number: "#" if number[0] in self._all else number[0], value)
        return value


def noise_between(one: Ending, again: Ending) -> Noise:
    """The columns that differ between two runs of one order."""
    noise: Noise = set()
    ids = NewIds([one, again])
    for name in one.tables.keys() & again.tables.keys():
        a, b = (
            Counter((key, encode(item)) for row in each.rows(name, set(), ids) for key, item in row.items())
            for each in (one, again)
        )
        # Where the number of rows varies, every column differs and none of them is shown to be noise.
        if a.total() == b.total():
            noise |= {(name, key) for key, _ in (a - b) + (b - a)}
    return noise


def compared(ending: Ending, serial: Sequence[Ending], noise: Noise) -> SerialCompared:
    """Against the serial order that it is closest to."""
    unlike = min((list(_differences(ending, each, noise)) for each in serial), key=len)
    unread = sorted(ending.unread.union(*(each.unread for each in serial)))
    doubt = f"the changes of {unread[0]} are not known" if unread and not unlike else None
    return SerialCompared(unlike=unlike[:NAMED_AT_MOST], doubt=doubt)


def _differences(ending: Ending, serial: Ending, noise: Noise) -> Iterator[str]:
    ids = NewIds([ending, serial])
    for step, status in sorted(ending.statuses.items()):
        if status != serial.statuses.get(step):
            yield f"the status of {step}"
    for name in sorted(ending.tables.keys() | serial.tables.keys()):
        unread = not {name, name.partition(".")[0]}.isdisjoint(ending.unread | serial.unread)
        ours, theirs = (Counter(map(encode, each.rows(name, noise, ids))) for each in (ending, serial))
        if ours != theirs and not unread:
            yield f"the rows of {name}"


def _numbered_by(table: TableChanges) -> str | None:
    is_numbered = len(table.key) == 1 and all(type(row.get(table.key[0])) is int for row in table.inserted)
    return table.key[0] if is_numbered else None
