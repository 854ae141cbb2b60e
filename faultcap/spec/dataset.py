"""The schema and rows that a database starts from, as a recipe holds them."""

from typing import Annotated, Any

from faultcap.spec.common import Spec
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
    files: Plain[list[str]] = []
    """Files beside the recipe that hold the rest of this. Loading the recipe reads them in."""

    @property
    def statements(self) -> list[str]:
        return [each for each in f"{self.schema.rstrip()}\n".split(SEPARATOR) if each.strip()]

    @property
    def all_rows(self) -> Tables:
        return {name: self.standard.get(name, []) + self.rows.get(name, []) for name in self.standard | self.rows}
