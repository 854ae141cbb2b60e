"""The faults that a recipe places at dependencies, and which call each one hits."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from faultcap.runner.gateway.calls import Call
from faultcap.runner.gateway.patterns import match_path
from faultcap.spec.common import seconds
from faultcap.spec.journal import FaultFired, FaultMissed
from faultcap.spec.recipe import AtDependency, Fault, FaultKind, placed

BOUNDARIES: dict[FaultKind, str] = {
    "drop_request": "never arrived",
    "lose_ack": "was handled, and its answer lost",
    "disconnect": "was cut off in its body",
    "delay": "was held up before delivery",
    "duplicate": "was delivered again",
    "error": "was answered with an error",
}


@dataclass
class Placed:
    index: int
    fault: Fault
    at: AtDependency
    calls: int = 0
    fired: set[int] = field(default_factory=set)

    @property
    def place(self) -> str:
        return f"{self.at.dependency} {self.at.path}" if self.at.path else self.at.dependency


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
        boundary = f"call {self.occurrence} to {self.placed.place} {BOUNDARIES[self.fault.kind]}"
        return FaultFired(fault=self.placed.index, kind=self.fault.kind, boundary=boundary)


class Faults:
    def __init__(self, faults: Sequence[Fault] = ()) -> None:
        self._placed = [Placed(*found) for found in placed(faults, AtDependency)]
        self._lock = threading.Lock()

    def hits(self, call: Call) -> dict[FaultKind, Hit]:
        """Counts the call. Each fault counts the calls on its own path, those that another fault drops included."""
        hits: dict[FaultKind, Hit] = {}
        with self._lock:
            for each in self._placed:
                at = each.at
                if at.dependency == call.dependency and match_path(at.path or "**", call.path) is not None:
                    each.calls += 1
                    if each.calls in at.occurrences:
                        hits.setdefault(each.fault.kind, Hit(each, each.calls))
        return hits

    def missed(self) -> Iterator[FaultMissed]:
        for each in self._placed:
            if unfired := sorted(each.at.occurrences - each.fired):
                first = unfired[0]
                if first > each.calls:
                    reason = f"call {first} to {each.place} never came: there were {each.calls}"
                else:
                    reason = f"call {first} to {each.place} was refused, too short or taken by another fault"
                yield FaultMissed(fault=each.index, kind=each.fault.kind, reason=reason)
