"""The faults that a recipe places at a dependency's calls or a database's statements, and which one each hits."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from faultcap.spec.common import seconds
from faultcap.spec.journal import FaultFired, FaultMissed
from faultcap.spec.recipe import AtDatabase, AtDependency, Fault, FaultKind, placed

P = TypeVar("P", AtDependency, AtDatabase)

BOUNDARIES: dict[FaultKind, str] = {
    "drop_request": "never arrived",
    "lose_ack": "was handled, and its answer lost",
    "disconnect": "was cut off in its body",
    "delay": "was held up before delivery",
    "duplicate": "was delivered again",
    "error": "was answered with an error",
}


@dataclass
class Placed(Generic[P]):
    index: int
    fault: Fault
    at: P
    seen: int = 0
    fired: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Hit:
    placed: Placed
    occurrence: int

    @property
    def fault(self) -> Fault:
        return self.placed.fault

    @property
    def seconds(self) -> float:
        return seconds(self.fault.duration or "0s")

    def fire(self) -> FaultFired:
        self.placed.fired.add(self.occurrence)
        boundary = f"{self.placed.at.nth(self.occurrence)} {BOUNDARIES[self.fault.kind]}"
        return FaultFired(fault=self.placed.index, kind=self.fault.kind, boundary=boundary)


class Faults(Generic[P]):
    def __init__(self, faults: Sequence[Fault], kind: type[P]) -> None:
        self.placed: list[Placed[P]] = [Placed(*found) for found in placed(faults, kind)]
        self._lock = threading.Lock()

    def hits(self, matches: Callable[[P], bool]) -> dict[FaultKind, Hit]:
        """Counts a call or a statement. Each fault counts those that it matches, even if another fault drops one."""
        hits: dict[FaultKind, Hit] = {}
        with self._lock:
            for each in self.placed:
                if matches(each.at):
                    each.seen += 1
                    if each.seen in each.at.occurrences:
                        hits.setdefault(each.fault.kind, Hit(each, each.seen))
        return hits

    def missed(self) -> Iterator[FaultMissed]:
        for each in self.placed:
            if unfired := sorted(each.at.occurrences - each.fired):
                came = unfired[0] <= each.seen
                why = (
                    "was refused, too short or taken by another fault"
                    if came
                    else f"never came: there were {each.seen}"
                )
                yield FaultMissed(fault=each.index, kind=each.fault.kind, reason=f"{each.at.nth(unfired[0])} {why}")
