"""When a regression case blocks, and when a gate is green. The command and the corpus page share these."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

from msgspec.structs import replace

import faultcap
from faultcap.gate.cases import Facts
from faultcap.judge.repeats import tally
from faultcap.spec.result import Count, Coverage, Gap, Outcome, Record, Result, Versions

Status = Literal["passed", "failed", "not_measured", "open"]
ProofState = Literal["proved", "approved", "unproved"]
SEVERITY: tuple[Status, ...] = ("failed", "not_measured", "open", "passed")


class CaseResult(Record, frozen=True, kw_only=True):
    name: str
    status: Status
    blocks: bool
    outcome: Outcome
    reason: str
    result: Result
    minimized: Result | None = None
    warning: str | None = None
    proof: ProofState | None = None
    proof_note: str | None = None
    """What changed since its proof, or why it was approved without one."""


class GateResult(Record, frozen=True, kw_only=True):
    passed: bool
    summary: str
    build: str
    cases: list[CaseResult]
    left_out: int = 0
    """How many cases were not asked for. With any, this is not the whole gate."""


def not_run(gap: Gap, build: str) -> Result:
    """A gap can come from a lock or a server. Whatever it claims, a case that was not run neither passed nor failed."""
    nothing = Count(done=0, of=0)
    return Result(
        outcome="measurement_failed" if gap.outcome in ("passed", "assertion_failed") else gap.outcome,
        reason=gap.reason,
        build=build,
        assertions=[],
        coverage=Coverage(steps=nothing, faults=nothing, assertions=nothing),
        repeats=tally([]),
        isolation="none",
        versions=Versions(runner=faultcap.__version__, assertions=""),
    )


def earned(result: Result, once_failed: Sequence[str], runs_needed: int) -> Result:
    """The result, unless it passed without showing that the old failure is gone."""
    if result.outcome != "passed":
        return result
    held = {assertion.id for assertion in result.assertions if assertion.verdict == "held"}
    if missing := [name for name in once_failed if name not in held]:
        reason = f"{missing[0]}, which once failed, was not measured"
    elif result.repeats.measured < runs_needed:
        reason = f"it fails only now and then, so it needs {runs_needed} passes, and had {result.repeats.measured}"
    else:
        return result
    return replace(result, outcome="measurement_failed", reason=reason)


def status_of(outcome: str, open_until: date | None, today: date) -> Status:
    if outcome == "assertion_failed":
        return "open" if open_until and today <= open_until else "failed"
    return "passed" if outcome == "passed" else "not_measured"


def blocks(status: Status, open_until: date | None) -> bool:
    """A marked case may only fail. Once it passes it blocks, so that the mark cannot outlive the bug."""
    return status != ("open" if open_until else "passed")


def case_result(name: str, facts: Facts | None, results: Sequence[Result], today: date) -> CaseResult:
    """`results` are the original recipe's and then, if it was run, the minimized one's."""
    open_until = facts.open_until if facts else None
    statuses = [status_of(result.outcome, open_until, today) for result in results]
    status = min(statuses, key=SEVERITY.index)
    index = statuses.index(status)
    reason = ("minimized: " if index else "") + results[index].reason
    if open_until and status == "passed":
        reason = "it passes now, and is still marked open. Remove the mark, so that it guards the fix"
    elif open_until and status != "not_measured":
        reason += f" (open until {open_until}{'' if status == 'open' else ', which has passed'})"
    return CaseResult(
        name=name,
        status=status,
        blocks=blocks(status, open_until),
        outcome=results[index].outcome,
        reason=reason,
        result=results[0],
        minimized=results[1] if results[1:] else None,
    )


def summary(statuses: Sequence[str]) -> str:
    if not statuses:
        return "There are no cases, so nothing was measured"
    counts = [f"{statuses.count(status)} {status.replace('_', ' ')}" for status in ("passed", "failed", "not_measured")]
    counts += [f"{statuses.count('open')} open"] if "open" in statuses else []
    return f"{', '.join(counts)}, of {len(statuses)}"


def gate_result(cases: list[CaseResult], build: str, left_out: int = 0) -> GateResult:
    passed = bool(cases) and not any(case.blocks for case in cases)
    said = summary([case.status for case in cases])
    said += f". This is not the whole gate, which has {left_out} more" if left_out else ""
    return GateResult(passed=passed, summary=said, build=build, cases=cases, left_out=left_out)
