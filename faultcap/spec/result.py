"""A result: what the judge makes of a journal."""

from typing import Any, Literal

import msgspec

from faultcap.spec.recipe import AssertionKind, Order

Outcome = Literal[
    "provisioning_failed", "policy_blocked", "capture_incomplete", "assertion_failed", "measurement_failed", "passed"
]
Verdict = Literal["held", "failed", "unmeasured"]
Isolation = Literal["network", "proxy", "none"]
Provenance = Literal["recorded", "analyst_fixture", "ai_fixture", "simulator", "live_readonly", "live_explicit"]

EXIT_CODES: dict[Outcome, int] = {
    "provisioning_failed": 5,
    "policy_blocked": 3,
    "capture_incomplete": 4,
    "assertion_failed": 1,
    "measurement_failed": 6,
    "passed": 0,
}
"""In order of precedence: the first outcome that applies decides."""


class Record(msgspec.Struct, frozen=True, kw_only=True):
    pass


class AssertionResult(Record, frozen=True, kw_only=True):
    id: str
    kind: AssertionKind
    verdict: Verdict
    observed: Any = None
    expected: dict[str, Any] = {}
    reason: str = ""
    events: list[int] = []
    """The `seq` of each event that it judged."""


class Count(Record, frozen=True, kw_only=True):
    done: int
    of: int


class Coverage(Record, frozen=True, kw_only=True, omit_defaults=True):
    steps: Count
    faults: Count
    assertions: Count
    orders: Count | None = None


class Repeats(Record, frozen=True, kw_only=True):
    runs: int
    failed: int
    measured: int
    interval: tuple[float, float] | None
    """The 95% Wilson interval of the failure rate, over the runs that measured it."""


class Versions(Record, frozen=True, kw_only=True):
    build: str | None = None
    base: str | None = None
    runner: str
    assertions: str


class Gap(Record, frozen=True, kw_only=True):
    outcome: Outcome
    reason: str


class Requirement(Record, frozen=True, kw_only=True):
    tool: str
    args: dict[str, Any]
    args_hash: str
    occurrence: int = 1
    nearest: list[dict[str, Any]] = []


class FixtureUse(Record, frozen=True, kw_only=True):
    tool: str
    args_hash: str
    provenance: Provenance
    fixture: str | None = None
    evidence: dict[str, str] = {}


class Result(Record, frozen=True, kw_only=True):
    outcome: Outcome
    reason: str
    build: str
    assertions: list[AssertionResult]
    coverage: Coverage
    repeats: Repeats
    isolation: Isolation
    not_measured: list[str] = []
    versions: Versions
    gaps: list[Gap] = []
    requirements: list[Requirement] = []
    fixtures_used: list[FixtureUse] = []
    order: Order | None = None
    """Of two interleaved requests, the order that did not pass."""
