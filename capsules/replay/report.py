"""What a replay found, and what it could not look at. It holds ids and counts, and no payload."""

from typing import Literal
from uuid import UUID

import msgspec

from faultcap.judge.timeline import counted

Verdict = Literal["deterministic", "broken", "nothing_verified"]
ALWAYS_LEFT_OUT = (
    "Direct database writes are outside the journal, so a replay cannot see them.",
    "Replays are not compared with live records, which people may rightly have edited.",
    "A comparison's two runs are replayed, but its verdict is not worked out again.",
)


class ReplayProblem(msgspec.Struct, frozen=True):
    kind: Literal["run", "capsule"]
    id: UUID
    problem: Literal["corrupt", "causality", "unjudgeable", "nondeterministic", "digest_mismatch"]
    detail: str


class ReplayReport(msgspec.Struct, frozen=True, kw_only=True):
    verdict: Verdict
    summary: str
    journals: int
    events: int
    problems: list[ReplayProblem]
    gone: dict[str, int]
    """How many runs and capsules could not be replayed, by what became of their payload."""
    bounds: list[str]


def report_of(
    journals: int, events: int, problems: list[ReplayProblem], gone: dict[str, int], partly: dict[str, int]
) -> ReplayReport:
    verdict: Verdict = "broken" if problems else "deterministic" if journals else "nothing_verified"
    summary = f"{counted(journals, 'journal')} replayed twice, with the same result as was sealed."
    if problems:
        first = problems[0]
        summary = f"{counted(len(problems), 'problem')}. The first is in {first.kind} {first.id}: {first.detail}"
    elif not journals:
        summary = "Nothing verified: there is no journal to replay."
    gone = {"expired": 0, "erased": 0, **gone}
    states = ", ".join(f"{count:,} {state}" for state, count in gone.items())
    bounds = [f"Runs and capsules whose payloads could not be replayed: {states}."]
    bounds += [f"{count:,} {how}." for how, count in partly.items()]
    return ReplayReport(
        verdict=verdict,
        summary=summary,
        journals=journals,
        events=events,
        problems=problems,
        gone=gone,
        bounds=[*bounds, *ALWAYS_LEFT_OUT],
    )
