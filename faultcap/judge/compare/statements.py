"""A run's writes and commits by role, so that neither their wording nor a read is a difference."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from faultcap.spec.journal import StatementRan

KEY = ("step", "statement", "error", "idle", "commits")


class Role(NamedTuple):
    step: str | None
    statement: str
    error: str | None
    idle: bool
    """It changed no row, as a worker's search for work does."""
    commits: bool
    """Of a write: it is outside a transaction."""


def by_role(statements: Sequence[StatementRan]) -> Iterator[tuple[str, dict[str, Any], int]]:
    """For each kind of statement: the tables that it wrote, its row and its first event."""
    times: Counter[tuple[str, Role]] = Counter()
    first: dict[tuple[str, Role], int] = {}
    changed = set[tuple[str, int]]()
    for each in statements:
        transaction = each.database, each.transaction
        if each.kind == "write" or (each.commits and each.kind != "commit"):
            idle = each.rows == 0 and not each.indirect
            changed.update([] if idle else [transaction])
            role, tables = Role(each.step, "write", each.error, idle, each.commits), each.written
        elif each.commits:
            role, tables = Role(each.step, "commit", each.error, transaction not in changed, False), each.tables
        else:
            continue
        kind = f"{each.database}.{'+'.join(tables)}".removesuffix("."), role
        times[kind] += 1
        first.setdefault(kind, each.seq)
    for (group, role), seq in first.items():
        row = {name: value for name, value in role._asdict().items() if value or name == "step"}
        yield group, {**row, "times": times[group, role]}, seq


def effective(rows: Sequence[Any]) -> Counter[tuple[str, str | None]]:
    """What is left of a table's rows without the timing of a background worker."""
    counts: Counter[tuple[str, str | None]] = Counter()
    for row in rows:
        counts[row["statement"], row.get("error")] += 0 if row.get("idle") else row["times"]
    return +counts
