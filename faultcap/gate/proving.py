"""Proves or approves a case of a folder, and records that in its lock."""

from pathlib import Path

from msgspec.structs import replace

from faultcap.gate import folder
from faultcap.gate.cases import Case, Reproduced, usual_repeat
from faultcap.gate.proofs import pinned, proof_of, run_on_old_build
from faultcap.gate.rules import ProofState
from faultcap.gate.uses import Uses
from faultcap.spec.result import Record
from faultcap.spec.target import TargetFile
from faultcap.trial import check_repeat


class Proved(Record, frozen=True, kw_only=True):
    name: str
    proof: ProofState
    reason: str


def prove(
    root: Path, case: Case, target_file: TargetFile, build: str | None, repeat: int | None, approval: str | None
) -> Proved:
    """An `approval` stands in for a run that could not be measured, and never for one that passed."""
    if (contents := case.contents) is None:
        return Proved(name=case.name, proof="unproved", reason=case.gap.reason if case.gap else "it has no recipe")
    if build:
        moved = replace(contents.facts, reproduced=Reproduced(build=build))
        contents = replace(contents, facts=pinned(moved, target_file))
    repeat = usual_repeat(contents.recipe) if repeat is None else repeat
    check_repeat(repeat)
    tried = run_on_old_build(contents, target_file, repeat)
    reason = f"on {contents.facts.reproduced}, {tried.reason}"
    if tried.ending == "passed":
        return Proved(name=case.name, proof="unproved", reason=f"{reason}, so the case no longer shows the bug")
    if tried.ending == "not_measured" and not approval:
        advice = "If that build cannot run it any more, use `faultcap cases approve`"
        return Proved(name=case.name, proof="unproved", reason=f"{reason}. {advice}")
    seen = {"runs": tried.runs, "failed": tried.failed} if tried.failed else {}
    if build:
        facts = replace(contents.facts, reproduced=replace(contents.facts.reproduced, **seen))
        contents = replace(contents, facts=facts)
        folder.write_facts(root / case.name, contents.facts)
    proof = replace(proof_of(contents, Uses(target_file)), approved=approval, **seen)
    folder.list_case(root, replace(case, contents=contents, proof=proof))
    return Proved(name=case.name, proof="approved" if approval else "proved", reason=reason)
