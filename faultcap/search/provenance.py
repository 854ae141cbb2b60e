"""The record of a minimization: every attempt, and how the search ended."""

from typing import Literal, Self

import msgspec

from faultcap.search.runs import Ending
from faultcap.spec.recipe import Recipe, flatten
from faultcap.spec.result import Outcome, Record

AttemptVerdict = Literal["accepted", "passed", "failed_differently", "indeterminate", "spoiled", "superseded"]

VERDICT_LABELS: dict[AttemptVerdict, str] = {
    "accepted": "accepted",
    "passed": "passed",
    "failed_differently": "failed differently",
    "indeterminate": "indeterminate",
    "spoiled": "no longer passes",
    "superseded": "overtaken",
}
ENDING_LABELS: dict[Ending, str] = {
    "complete": "no pass can reduce further",
    "budget_spent": "budget spent",
    "cancelled": "cancelled",
}
KEPT_REMOVALS = 1000
SHOWN_REMOVALS = 3
ORIGINAL = 0
"""The `parent` of the attempts that were cut from the original recipe."""


class Size(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    setup: int
    steps: int
    faults: int
    bytes: int
    rows: int | None = None
    """In the imported base, if the recipe has one."""

    @classmethod
    def of(cls, recipe: Recipe, rows: int | None = None) -> Self:
        return cls(
            setup=len(list(flatten(recipe.setup))),
            steps=len(list(flatten(recipe.steps))),
            faults=len(recipe.faults),
            bytes=len(msgspec.json.encode(recipe)),
            rows=rows,
        )

    def change_to(self, after: "Size") -> str:
        """Such as "steps 40 to 5, faults 3 to 1, bytes 9,120 to 810"."""
        labels = {"setup": "set-up steps", "steps": "steps", "faults": "faults", "rows": "rows", "bytes": "bytes"}
        return ", ".join(
            f"{label} {getattr(self, key):,} to {getattr(after, key):,}"
            for key, label in labels.items()
            if getattr(self, key)
        )


class Reduction(Record, frozen=True, kw_only=True):
    number: int
    parent: int
    """The accepted attempt that this one was cut from."""
    pass_name: str = msgspec.field(name="pass")
    removed: list[str]
    """The first thousand of `removed_count` parts."""
    removed_count: int
    verdict: AttemptVerdict
    outcome: Outcome
    reason: str
    size: Size
    runs: int
    """How many runs it took: several for a flaky failure."""
    runs_so_far: int

    @property
    def summary(self) -> str:
        """What it removed, in one line."""
        more = self.removed_count - SHOWN_REMOVALS
        return ", ".join(self.removed[:SHOWN_REMOVALS]) + (f" and {more:,} more" if more > 0 else "")


class Rate(Record, frozen=True, kw_only=True):
    """How often a recipe showed the failure."""

    failed: int
    runs: int

    def __str__(self) -> str:
        return f"{self.failed} of {self.runs} runs"


class Minimization(Record, frozen=True, kw_only=True):
    recipe: Recipe
    assertion: str
    ending: Ending
    before: Size
    after: Size
    runs: int
    confirmation_runs: int
    passes_on_runs: int
    seconds: float
    original_rate: Rate
    final_rate: Rate | None
    """None if the search stopped before the result was run again."""
    repeats: int
    """How many runs a candidate was given to show the failure."""
    unneeded_faults: list[str]
    notes: list[str]
    attempts: list[Reduction]
