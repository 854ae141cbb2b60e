"""What a cut gives. Nothing here holds a raw row."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from faultcap.spec.recipe import Need, Recipe
from faultcap.spec.result import Result

Stage = Literal["finding_rows", "reproducing", "shrinking", "disguising", "confirming"]


class Kept(msgspec.Struct, frozen=True):
    where: str
    value: str


class Cell(msgspec.Struct, frozen=True):
    """One that decides the failure, in the row of the case that has this key."""

    table: str
    key: dict[str, Any]
    column: str


class RowCounts(msgspec.Struct):
    read: int = 0
    kept: int = 0
    """Apart from those that migrations make."""


class Cut(msgspec.Struct, kw_only=True):
    reproduced: bool = False
    reason: str = ""
    """The explanation of the failure, or why there is no case."""
    stage: Stage = "finding_rows"
    """How far it got."""
    runs: int = 0
    rows: RowCounts = msgspec.field(default_factory=RowCounts)
    kept: list[Kept] = []
    deciding: list[Cell] = []
    needs: list[Need] = []
    """What the report lacks. Nothing was run."""
    reported_at: datetime | None = None
    read_at: datetime | None = None
    seconds_to_reproduce: float | None = None
    recipe: Recipe | None = None
    result: Result | None = None
    """Of the finished recipe on the faulty build."""
