"""Proposes what must hold: that each request which met a server error no longer does."""

from faultcap.importers.draft.calls import Call
from faultcap.spec.recipe import Assertion


def propose(groups: list[list[Call]], group_ids: dict[Call, str]) -> list[Assertion]:
    worked = {_request_of(call) for group in groups for call in group if (call.status or 500) < 400 and not call.writes}
    return [
        _alone(group[0], _request_of(group[0]) in worked) if len(group) == 1 else _together(group, group_ids[group[0]])
        for group in groups
        if any(call.failed for call in group)
    ]


def _request_of(call: Call) -> tuple[object, ...]:
    return call.principal, call.method, call.path, call.query, call.exchange.request.body


def _alone(call: Call, worked_elsewhere: bool) -> Assertion:
    advice = "The same request succeeds elsewhere." if worked_elsewhere else "Narrow this to the status that is right."
    return Assertion(
        id=f"{call.id}_does_not_fail",
        note=f"Recorded as {call.status}. {advice}",
        observe=f"steps.{call.id}.status",
        at_most=399 if worked_elsewhere else 499,
    )


def _together(group: list[Call], name: str) -> Assertion:
    """One for the whole group, since in a replay any of its requests may be the one that fails."""
    failed = [f"{call.id} ({call.status})" for call in group if call.failed]
    return Assertion(
        id=f"{name}_does_not_fail",
        note=f"Recorded as failing: {', '.join(failed)}.",
        observe=f"size(responses.filter(r, r.step in {[call.id for call in group]} && r.status >= 500))",
        equals=0,
    )
