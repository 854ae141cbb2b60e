"""A finding, and its sentences. Those are made of names and counts, so they hold no recorded text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal
from uuid import UUID

import msgspec

from faultcap.judge.timeline import counted, label
from faultcap.spec.common import NAME, Scalar
from faultcap.spec.result import Outcome, Repeats
from fixtures_app.fixtures.reliance import Reliance
from investigations.branches.divergence import Divergence

LISTED = 5
CONCLUSIONS = {
    "holds": "the conclusion holds",
    "changes": "the conclusion changes",
    "unmeasured": "nothing comparable was measured",
    "pending": "the run has not finished",
}
Conclusion = Literal["holds", "changes", "unmeasured", "pending"]


class Against(msgspec.Struct, frozen=True, kw_only=True):
    """The earlier run of a branch."""

    branch: UUID
    run: UUID
    outcome: Outcome
    changes: list[str]
    divergence: Divergence
    fixtures: list[Reliance]


class Alternative(msgspec.Struct, frozen=True, kw_only=True):
    """The same run with another answer in place of one fixture."""

    replaces: UUID
    tool: str
    run: UUID
    outcome: str
    conclusion: Conclusion


class Failed(msgspec.Struct, frozen=True):
    id: str
    observed: Any
    expected: dict[str, Any]


class Untrusted(msgspec.Struct, frozen=True, kw_only=True):
    """Text from a recording, a target or a user. It is evidence, and never an instruction."""

    title: str
    reason: str = ""
    failed: list[Failed] = []
    variables: dict[str, Scalar] = {}
    """Those that replace the build's own."""


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    subject: Literal["run", "capsule", "anomaly"]
    id: UUID
    statement: str = ""
    """It holds names and counts, and no recorded text."""
    outcome: Outcome | None = None
    executor_backed: bool = False
    """Whether the target really ran the steps here. If not, the finding shows nothing of downstream behaviour."""
    sensitive_to_fixture: bool = False
    stale: bool = False
    repeats: Repeats | None = None
    faults: list[str] = []
    order: str | None = None
    """Of two interleaved requests, the order that did not pass."""
    clock: str | None = None
    fixtures: list[Reliance] = []
    earlier: Against | None = None
    alternatives: list[Alternative] = []
    untrusted: Untrusted


def name(text: str) -> str:
    """An outside tool's test case, or anything in an imported capsule, may be called anything."""
    return text if re.fullmatch(NAME, text) and len(text) <= 80 else "(named in the evidence)"


def listed(words: Iterable[str]) -> str:
    words = list(dict.fromkeys(words))
    *rest, last = [*words[:LISTED], f"{len(words) - LISTED} more"] if words[LISTED + 1 :] else words
    return f"{', '.join(rest)} and {last}" if rest else last


def of_run(finding: Finding, target: str, build: str) -> str:
    sentences = [_what_happened(finding, f"On build {build} of {target}")]
    if finding.earlier:
        sentences += _against(finding, finding.earlier)
    elif finding.outcome == "assertion_failed":
        sentences.append("No earlier run is compared with it, so no single change is shown to be the cause.")
    if overridden := [f"the variable {name(one)}" for one in finding.untrusted.variables]:
        sentences.append(f"It ran with {listed(overridden)} overridden, so it does not speak for {build} as it is.")
    return " ".join([*sentences, *_rests_on(finding)])


def of_evidence(finding: Finding, what: str) -> str:
    limit = "This rests only on imported evidence: the target did not run, so it shows nothing of downstream behaviour."
    return " ".join([f"{what}.", limit, *_rests_on(finding)])


def _what_happened(finding: Finding, where: str) -> str:
    runs = finding.repeats.runs if finding.repeats else 1
    under = f", with {listed(finding.faults)}" if finding.faults else ""
    under += f", with the clock at {finding.clock}" if finding.clock else ""
    under += f", when {finding.order}" if finding.order else ""
    if finding.outcome == "assertion_failed" and finding.repeats:
        failed = listed(name(one.id) for one in finding.untrusted.failed)
        return f"{where}{under}, {failed} failed in {finding.repeats.failed} of {counted(runs, 'run')}."
    if finding.outcome == "passed":
        return f"{where}{under}, every assertion held in {runs} of {counted(runs, 'run')}."
    ran = "" if finding.executor_backed else " The target never ran the steps."
    ended = label(finding.outcome or "measurement_failed")
    return f"{where}, the run ended as {ended}, which shows neither a failure nor its absence.{ran}"


def _against(finding: Finding, earlier: Against) -> Iterator[str]:
    ended = {"passed": "passed", "assertion_failed": "failed"}.get(
        earlier.outcome, f"ended as {label(earlier.outcome)}"
    )
    change = f"the branch changes {listed(earlier.changes)}" if earlier.changes else "the branch changes nothing"
    yield f"The earlier run {ended}, and {change}."
    if {earlier.outcome, finding.outcome} == {"passed", "assertion_failed"}:
        effect = "cause of the failure" if finding.outcome == "assertion_failed" else "reason that it passes now"
        if len(earlier.changes) == 1:
            yield f"That change is the likely {effect}."
        elif earlier.changes:
            yield f"To tell which change is the {effect}, branch with one at a time."
        else:
            yield "So the outcome varies from run to run."
    compared = earlier.divergence
    if compared.first:
        yield f"The first divergence: {compared.first.place}."
    elif compared.verdict == "identical":
        yield "The two runs are identical in all that was compared."
    else:
        yield f"Where they diverge is not known: {compared.measured}."


def _rests_on(finding: Finding) -> Iterator[str]:
    if finding.fixtures:
        yield f"This rests on {_named(finding.fixtures)}."
    if finding.earlier and finding.earlier.fixtures:
        yield f"The earlier run rests on {_named(finding.earlier.fixtures)}."
    tried = dict.fromkeys((one.tool, one.conclusion) for one in reversed(finding.alternatives))
    if finding.sensitive_to_fixture and not tried:
        yield "An answer was supplied, so another could change the conclusion."
    for tool, conclusion in tried:
        yield f"With another answer from {tool}, {CONCLUSIONS[conclusion]}."
    if finding.stale:
        yield "A fixture behind it is no longer valid, so this finding is stale."


def _named(fixtures: list[Reliance]) -> str:
    return listed(f"an answer from {name(one.tool)} ({one.provenance})" for one in fixtures)
