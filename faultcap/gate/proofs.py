"""Whether a case can still fail: running it on the build that it failed on, and holding it to its last proof."""

import threading
from typing import Literal, NamedTuple

from msgspec.structs import replace

from faultcap.errors import Refusal
from faultcap.gate.cases import Case, Contents, Facts, LockedCase, Proof, facts_of, for_minimized
from faultcap.gate.rules import ProofState
from faultcap.gate.uses import Uses
from faultcap.limits import limit
from faultcap.runner.gateway.answers import Answers, FixtureIndex
from faultcap.runner.runner import Runner
from faultcap.runner.state.source import commit_of
from faultcap.spec.fixtures import Fixture
from faultcap.spec.recipe import Recipe, with_order
from faultcap.spec.result import Result
from faultcap.spec.rules.recipes import check_recipe
from faultcap.spec.target import Build, GitSource, TargetFile
from faultcap.trial import run_trial

UNCOVERED = "the lock does not cover its seeds and probes until `faultcap cases prove` has run"


class ProofResult(NamedTuple):
    """What came of a case on the build that it once failed on."""

    ending: Literal["failed", "passed", "not_measured"]
    """`failed` only if the same assertions did. `passed` if one of them held every time."""
    reason: str
    runs: int = 0
    failed: int = 0


class ProofCheck(NamedTuple):
    state: ProofState
    note: str | None = None
    proof: Proof | None = None
    blocks: bool = False


def new_case(name: str, recipe: Recipe, fixtures: list[Fixture], result: Result, target_file: TargetFile) -> Case:
    """A case for a folder, from the `result` that has just reproduced it."""
    facts = pinned(facts_of(recipe, result, target_file.target.name), target_file)
    contents = Contents(facts=facts, recipe=with_order(recipe, result.order), fixtures=fixtures)
    return Case(name=name, contents=contents, proof=proof_of(contents, Uses(target_file)))


def pinned(facts: Facts, target_file: TargetFile) -> Facts:
    """With what its build's name means today."""
    build = target_file.target.build(facts.reproduced.build)
    source = build.source or target_file.target.source
    commit = commit_of(source, target_file.directory) if source else None
    return replace(facts, reproduced=replace(facts.reproduced, commit=commit), vars=build.vars)


def proof_of(contents: Contents, uses: Uses) -> Proof:
    return Proof(digests=contents.digests, uses=uses.digests(contents))


def run_on_old_build(
    contents: Contents, target_file: TargetFile, repeat: int = 1, cancel: threading.Event | None = None
) -> ProofResult:
    """Runs it `repeat` times, and further if it is flaky and has not failed yet."""
    try:
        old = _old_build(contents, target_file)
    except Refusal as refusal:
        return ProofResult("not_measured", refusal.detail.rstrip("."))
    facts = contents.facts
    most = max(repeat, min(facts.reproduced.runs_needed, limit("repeats")))
    with Runner(old, facts.reproduced.build) as runner:
        tried = _until_it_fails(runner, contents.recipe, contents.fixtures, facts.assertions, repeat, most, cancel)
        if tried.ending == "failed" and contents.minimized:
            kept = for_minimized(facts, contents.minimized).assertions
            smaller = _until_it_fails(
                runner, contents.minimized, contents.fixtures, kept, 1, most, cancel, any_one=True
            )
            if smaller.ending != "failed":
                return smaller._replace(reason=f"minimized: {smaller.reason}")
    return tried


def _old_build(contents: Contents, target_file: TargetFile) -> TargetFile:
    target, then, variables = target_file.target, contents.facts.reproduced, contents.facts.vars
    # The name may be gone from the target, or mean other code by now.
    today = target.builds.get(then.build, Build()) if then.commit or variables else target.build(then.build)
    source = today.source or target.source
    if then.commit:
        source = source or next((build.source for build in target.builds.values() if build.source), ".")
        source = GitSource(git=then.commit, path=source.path if isinstance(source, GitSource) else source)
    builds = target.builds | {then.build: Build(vars=today.vars | variables, source=source)}
    newer = Uses(target_file).source_files(contents)
    return replace(target_file, target=replace(target, builds=builds), over_source=newer)


def _until_it_fails(
    runner: Runner,
    recipe: Recipe,
    fixtures: list[Fixture],
    assertions: list[str],
    least: int,
    most: int,
    cancel: threading.Event | None,
    *,
    any_one: bool = False,
) -> ProofResult:
    for problem in check_recipe(recipe, runner.target):
        return ProofResult("not_measured", f"its recipe does not fit the target: {problem}")
    answers = Answers(fixtures=FixtureIndex(fixtures, runner.target))
    runs = failed = 0
    held: list[str] = []
    while runs < (least if failed else most):
        result = run_trial(runner, recipe, answers=answers, cancel=cancel).result
        if result.outcome not in ("passed", "assertion_failed"):
            return ProofResult("not_measured", f"it ended {result.outcome}: {result.reason.rstrip('.')}")
        failing = {each.id for each in result.assertions if each.verdict == "failed"}
        held = [name for name in assertions if name not in failing]
        runs, failed = runs + 1, failed + (len(held) < len(assertions) if any_one else not held)
    if failed:
        return ProofResult("failed", f"failed {failed} of {runs} runs", runs, failed)
    return ProofResult("passed", f"{held[0]} did not fail", runs)


def check_proof(case: Case, target_file: TargetFile, cancel: threading.Event | None = None) -> ProofCheck:
    """Under `--locked` the folder's own lock is only a claim, so a proof that it alone has is made again."""
    assert case.contents
    digests, used = case.contents.digests, Uses(target_file).digests(case.contents)
    trusted = case.trusted if isinstance(case, LockedCase) else None
    own = case.proof.doubt(digests, used) if case.proof else "it is not in the folder's lock"
    if case.proof is None and trusted is None:
        # A store proves its own cases, and one that no lock lists cannot weaken a gate.
        return ProofCheck("proved") if case.id else ProofCheck("unproved", own)
    if trusted and not trusted.doubt(digests, used) and (trusted.uses is not None or not (case.proof and own)):
        return _accepted(trusted, used)
    if own or case.proof is None:
        doubt = (trusted and trusted.doubt(digests, used)) or own
        advice = "Run `faultcap cases prove` or, if the old build cannot run it, `faultcap cases approve`"
        return ProofCheck("unproved", f"{doubt}. {advice}", blocks=isinstance(case, LockedCase))
    if isinstance(case, LockedCase) and trusted:
        return _checked(case, target_file, used, cancel)
    return _accepted(case.proof, used)


def _checked(
    case: LockedCase, target_file: TargetFile, used: dict[str, str], cancel: threading.Event | None
) -> ProofCheck:
    assert case.contents
    assert case.proof
    if not case.same_failure and not case.proof.approved:
        doubt = "case.yaml names another failure or build than it did. That takes `faultcap cases approve`"
        return ProofCheck("unproved", doubt, blocks=True)
    tried = run_on_old_build(case.contents, target_file, cancel=cancel)
    if tried.ending == "failed" or (tried.ending == "not_measured" and case.proof.approved):
        return _accepted(case.proof, used)
    return ProofCheck("unproved", f"it changed, and on {case.contents.facts.reproduced} {tried.reason}", blocks=True)


def _accepted(proof: Proof, used: dict[str, str]) -> ProofCheck:
    if proof.approved:
        return ProofCheck("approved", proof.approved, proof)
    return ProofCheck("proved", UNCOVERED if used and proof.uses is None else None, proof)
