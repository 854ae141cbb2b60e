"""The record of an exploration: what was possible, what was tried and what it found."""

from typing import Any, Literal

from faultcap.search.provenance import Size
from faultcap.search.runs import Ending
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Record

VariantVerdict = Literal["passed", "failed", "untested"]

ENDING_LABELS: dict[Ending, str] = {
    "complete": "every variant was tried",
    "budget_spent": "budget spent",
    "cancelled": "cancelled",
}


class Tried(Record, frozen=True, kw_only=True):
    kind: str
    description: str
    verdict: VariantVerdict
    reason: str
    alarming: bool = False
    """It is untested through the target's own doing: a process died, a request got no answer or a call was blocked."""


class KindCoverage(Record, frozen=True, kw_only=True):
    kind: str
    possible: int
    tried: int
    failed: int
    untested: int
    is_taken: bool = False
    """None is possible only because the recipe's own faults are at the steps that it would vary."""


class Discovery(Record, frozen=True, kw_only=True):
    """One distinct failure."""

    kind: str
    description: str
    assertion: str
    expected: str
    observed: Any
    reason: str
    fingerprint: str
    """The same whenever this failure is found from this recipe."""
    recipe: Recipe
    variants: int
    """How many variants showed it."""
    before: Size
    after: Size
    notes: list[str]


class Exploration(Record, frozen=True, kw_only=True):
    seed: int
    ending: Ending
    possible: int
    tried: int
    passed: int
    untested: int
    kinds: list[KindCoverage]
    variants: list[Tried]
    failures: list[Discovery]

    @property
    def alarms(self) -> int:
        return sum(each.alarming for each in self.variants)

    @property
    def summary(self) -> str:
        failed, distinct = self.tried - self.passed - self.untested, len(self.failures)
        why = f", {self.alarms} as the target died, did not answer or made a blocked call" if self.alarms else ""
        return (
            f"Tried {self.tried} of {self.possible} variants: {self.passed} passed, {failed} failed, "
            f"{self.untested} untested{why}. {distinct or 'No'} distinct failure{'' if distinct == 1 else 's'}."
        )
