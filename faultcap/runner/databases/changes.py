"""What the steps changed in a database, found by reading every table before and after them."""

from collections import Counter
from typing import Any

from faultcap.limits import limit, setting
from faultcap.runner.databases.engine import Engine
from faultcap.runner.errors import WorkspaceError
from faultcap.spec.decimals import decode_marked
from faultcap.spec.journal import ChangesRead, TableChanges


class Snapshot:
    """It never raises: what could not be read is unmeasured in each comparison with it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tables: dict[str, tuple[list[str], Counter[str] | None]] = {}
        self._error: str | None = None
        most = limit("table_rows")
        try:
            for table in engine.tables():
                rows = engine.rows(table, most + 1)
                self._tables[table.name] = table.key, Counter(rows) if len(rows) <= most else None
        except WorkspaceError as error:
            self._error = str(error)

    def changes(self) -> ChangesRead:
        """From then until now."""
        now = Snapshot(self._engine)
        if error := self._error or now._error:
            return ChangesRead(database=self._engine.name, error=error)
        tables = {}
        for name, (key, _) in (self._tables | now._tables).items():
            before, after = (each._tables.get(name, (key, Counter()))[1] for each in (self, now))
            if before is None or after is None:
                too_large = f"it has more than {limit('table_rows'):,} rows ({setting('table_rows')})"
                tables[name] = TableChanges(key=key, error=too_large)
            else:
                tables[name] = _between(key, before, after)
        return ChangesRead(database=self._engine.name, tables=tables)


def _between(key: list[str], before: Counter[str], after: Counter[str]) -> TableChanges:
    if sum(map(len, [*(before - after), *(after - before)])) > limit("body_bytes"):
        return TableChanges(key=key, error=f"its changes pass {limit('body_bytes'):,} bytes ({setting('body_bytes')})")
    gone, new = (_by_key(key, rows) for rows in (before - after, after - before))
    # Without a key nothing says that two rows are the same one, so a change is a deletion and an insertion.
    both = [identity for identity in new if identity in gone] if key else []
    previous, updated = ([rows.pop(identity) for identity in both] for rows in (gone, new))
    return TableChanges(key=key, inserted=[*new.values()], updated=updated, previous=previous, deleted=[*gone.values()])


def _by_key(key: list[str], texts: Counter[str]) -> dict[Any, dict[str, Any]]:
    rows = [decode_marked(text) for text in sorted(texts.elements())]
    if not key:
        return dict(enumerate(rows))
    keyed = {tuple(_sortable(row.get(column)) for column in key): row for row in rows}
    return {identity: keyed[identity] for identity in sorted(keyed)}


def _sortable(value: Any) -> tuple[int, Any]:
    return (0, value) if isinstance(value, int | float) else (1, str(value))
