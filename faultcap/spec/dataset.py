"""The schema and rows that a database starts from, as a recipe holds them."""

from typing import Annotated, Any

from faultcap.spec.common import Spec, version_of
from faultcap.spec.content import Holds, Plain

Row = dict[str, Any]
"""By column: null, a boolean, a number, the text that the database prints, or `{hex: …}` for bytes."""
Tables = dict[str, list[Row]]
SEPARATOR = ";\n-- end\n"
"""Ends each statement of a schema, since the body of a routine has semicolons of its own."""


class Dataset(Spec, frozen=True, kw_only=True):
    schema: Plain[str] = ""
    standard: Plain[Tables] = {}
    """The rows that the build's own migrations make, with their history. They are not recorded data."""
    rows: Annotated[Tables, Holds.ROWS] = {}
    counters: Plain[dict[str, int]] = {}
    """By table, the last id that was handed out."""
    reported_at: Plain[str | None] = None
    read_at: Plain[str | None] = None
    """The rows are as the source held them then, which may be long after the failure."""
    kept: Annotated[dict[str, list[str]], Holds.ROWS] = {}
    """By `table.column`, the real values that a cut had to leave in the rows."""
    disguised: Plain[str | None] = None
    """A digest of the rows as the cut left them. Once they are edited, they count as recorded again."""
    files: Plain[list[str]] = []
    """Files beside the recipe that hold the rest of this. Loading the recipe reads them in."""

    @property
    def rows_digest(self) -> str:
        return version_of([self.rows, self.kept])

    @property
    def is_disguised(self) -> bool:
        return self.disguised == self.rows_digest

    @property
    def settled_values(self) -> set[str]:
        """Those that a cut has dealt with. A request that names one must go on doing so."""
        rows = [row for rows in self.rows.values() for row in rows] if self.is_disguised else []
        return {str(value) for row in rows for value in row.values() if isinstance(value, str | int | float)}

    @property
    def statements(self) -> list[str]:
        return [each for each in f"{self.schema.rstrip()}\n".split(SEPARATOR) if each.strip()]

    @property
    def all_rows(self) -> Tables:
        return {name: self.standard.get(name, []) + self.rows.get(name, []) for name in self.standard | self.rows}
