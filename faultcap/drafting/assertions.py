"""Proposes what must hold: that each request which met a server error now succeeds."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from faultcap.drafting.calls import READS, Call
from faultcap.spec.recipe import Assertion, Expected, Request, Step

MULTI_STATUS = frozenset({"PROPFIND", "PROPPATCH", "REPORT"})
TAKES_A_PASSWORD = re.compile(r"log_?-?[io]n|sign_?-?(?:in|on|up)|regist|passw|auth", re.I)
ADVICE = "If the fix is a redirect or a refusal, add that status to `expect`."


def must_succeed(
    step: Step, recorded: int, *, signed_in: bool, also: Iterable[int] = ()
) -> tuple[Step, list[Assertion]]:
    """A step that failed, with a 5xx or with a body that was cut short, and the assertions that it no longer does.

    A replay that lost its session or its id is redirected or refused before it reaches the bug. That must be neither
    a pass nor a reproduction, so the step comes back with an `expect` and an `unlike` that leave it unmeasured.
    `recorded` is the status that it failed with, and `also` are further ones that count as an answer.
    """
    assert step.request
    statuses: list[Expected] = [*sorted({*_successes(step.request), 500, recorded, *also})]
    if signed_in:
        step = replace(step, unlike="anonymous")
    elif not TAKES_A_PASSWORD.search(step.request.path if step.request else ""):
        step = replace(step, unlike="sign_in_page")
    note = f"Recorded as {recorded}{'' if recorded >= 500 else ', cut short'}. {ADVICE}"
    return replace(step, expect=statuses), [
        Assertion(id=f"{step.id}_does_not_fail", note=note, observe=f"steps.{step.id}.status", at_most=499),
        Assertion(id=f"{step.id}_is_complete", observe=f"steps.{step.id}.complete", equals=True),
    ]


def _successes(request: Request) -> Iterator[int]:
    headers = {name.lower() for name in request.headers}
    yield from [200] if request.method in READS else [200, 201, 202, 204]
    yield from [207] if request.method in MULTI_STATUS else []
    yield from [206] if "range" in headers else []
    yield from [304] if headers & {"if-none-match", "if-modified-since"} else []


def statuses_beside(call: Call, group: list[Call]) -> list[int]:
    """In a race any request may be the one that fails, and any of those to one address the one that loses."""
    swapped = [other.status for other in group if other.status and (other.failed or _rivals(call, other))]
    return swapped + ([304] if call.header("if-none-match") or call.header("if-modified-since") else [])


def _rivals(one: Call, other: Call) -> bool:
    return (one.method, one.path) == (other.method, other.path)


def for_a_race(group: list[Call], name: str) -> Iterator[Assertion]:
    """One for the whole group, since in a replay any of its requests may be the one that fails."""
    failed = [call for call in group if call.failed]
    yield Assertion(
        id=f"{name}_does_not_fail",
        note=f"Recorded as failing: {', '.join(f'{call.id} ({call.status})' for call in failed)}. {ADVICE}",
        observe=f"size(responses.filter(r, r.step in {[call.id for call in group]} && r.status >= 500))",
        equals=0,
    )
    complete = " && ".join(f"steps.{call.id}.complete" for call in group if call.status)
    yield Assertion(id=f"{name}_is_complete", observe=complete, equals=True)
    for call in {(call.method, call.path): call for call in failed}.values():
        rivals = [other for other in group if _rivals(call, other)]
        if any(400 <= (other.status or 0) < 500 for other in rivals):
            yield Assertion(
                id=f"{call.id}_has_a_winner",
                note="A loser may be refused. If all are, the race was not run.",
                observe=f"responses.exists(r, r.step in {[other.id for other in rivals]} && r.status / 100 != 4)",
                equals=True,
            )
