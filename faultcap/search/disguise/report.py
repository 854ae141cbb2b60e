"""The record of a disguise: what was replaced, what remains, and every attempt."""

from faultcap.search.provenance import Rate, Reduction
from faultcap.search.runs import Ending
from faultcap.spec.result import Record

ENDING_LABELS: dict[Ending, str] = {
    "complete": "every value was tried",
    "budget_spent": "budget spent",
    "cancelled": "cancelled",
}


class Remaining(Record, frozen=True, kw_only=True):
    where: str
    """The first place in which it stands."""
    value: str


class Disguising(Record, frozen=True, kw_only=True):
    runs: int
    """All of them, on either build."""
    replaced: int
    kept: list[Remaining]
    written: list[Remaining]
    """Titles and notes as they now read. No run tells what they need, so someone must read them."""
    ending: Ending
    seconds: float
    rate: Rate
    """How often the result showed the failure."""
    notes: list[str]
    attempts: list[Reduction]

    @property
    def summary(self) -> str:
        return f"{self.replaced:,} replaced, {len(self.kept):,} kept"
