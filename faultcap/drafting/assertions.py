"""Proposes what must hold: that each request which met a server error now succeeds."""

from collections.abc import Iterator

from faultcap.drafting.calls import Call
from faultcap.spec.recipe import Assertion

MULTI_STATUS = frozenset({"PROPFIND", "PROPPATCH", "REPORT"})
ADVICE = "If the fix is a redirect or a refusal, add that status to `expect`."


def propose(groups: list[list[Call]], group_ids: dict[Call, str]) -> list[Assertion]:
    proposed: list[Assertion] = []
    for group in groups:
        if any(call.failed for call in group):
            proposed += [_alone(group[0])] if len(group) == 1 else _together(group, group_ids[group[0]])
    return proposed


def measurable_statuses(call: Call, group: list[Call]) -> list[int]:
    """The `expect` of a request that an assertion reads: a success or the failure.

    A replay that lost its session or its id is redirected or refused before it reaches the bug. That must be neither
    a pass nor a reproduction, so it breaks the scenario.
    """
    statuses = {200, 500, *([201, 202, 204] if call.writes else [])}
    statuses.update([207] if call.method in MULTI_STATUS else [])
    statuses.update([206] if call.header("range") else [])
    statuses.update([304] if call.header("if-none-match") or call.header("if-modified-since") else [])
    # In a race any request may be the one that fails, and any of those to one address the one that loses.
    statuses.update(other.status for other in group if other.status and (other.failed or _rivals(call, other)))
    return sorted(statuses)


def _rivals(one: Call, other: Call) -> bool:
    return (one.method, one.path) == (other.method, other.path)


def _alone(call: Call) -> Assertion:
    return Assertion(
        id=f"{call.id}_does_not_fail",
        note=f"Recorded as {call.status}. {ADVICE}",
        observe=f"steps.{call.id}.status",
        at_most=499,
    )


def _together(group: list[Call], name: str) -> Iterator[Assertion]:
    """One for the whole group, since in a replay any of its requests may be the one that fails."""
    failed = [call for call in group if call.failed]
    yield Assertion(
        id=f"{name}_does_not_fail",
        note=f"Recorded as failing: {', '.join(f'{call.id} ({call.status})' for call in failed)}. {ADVICE}",
        observe=f"size(responses.filter(r, r.step in {[call.id for call in group]} && r.status >= 500))",
        equals=0,
    )
    for call in {(call.method, call.path): call for call in failed}.values():
        rivals = [other for other in group if _rivals(call, other)]
        if any(400 <= (other.status or 0) < 500 for other in rivals):
            yield Assertion(
                id=f"{call.id}_has_a_winner",
                note="A loser may be refused. If all are, the race was not run.",
                observe=f"responses.exists(r, r.step in {[other.id for other in rivals]} && r.status / 100 != 4)",
                equals=True,
            )
