"""A baseline and a candidate side by side. Production can hold the bug too, so sameness is one result of three."""

from typing import Literal

import msgspec

from faultcap.judge.compare.diff import Key
from faultcap.judge.compare.rows import side_of
from faultcap.judge.compare.runs import RuleUse, compare_sides
from faultcap.judge.compare.scopes import ScopeDiff, Verdict, indeterminate, overall
from faultcap.judge.outcome import judge
from faultcap.judge.timeline import label
from faultcap.spec import result as judged
from faultcap.spec.journal import Journal
from faultcap.spec.policy import TRANSPORT_HEADERS, Policy
from faultcap.spec.recipe import AssertionKind, Recipe
from faultcap.spec.result import EXIT_CODES, Result

BaseKind = Literal["copy", "rebuild"]
BASE_NOTES = {
    "copy": "Each side ran on its own copy of one base, made on the baseline.",
    "rebuild": "The target has `base: rebuild`, so each side ran the set-up itself, with the same fresh values.",
}


class Contract(msgspec.Struct, frozen=True):
    """One side's assertions of one kind."""

    verdict: judged.Verdict
    held: int
    of: int


class Contracts(msgspec.Struct, frozen=True):
    baseline: Contract
    candidate: Contract


class Checks(msgspec.Struct, frozen=True):
    equivalence: Verdict
    product: Contracts
    safety: Contracts


class Divergence(msgspec.Struct, frozen=True):
    scope: str
    key: Key
    index: int
    """Its place in that scope's `differences`."""


class Comparator(msgspec.Struct, frozen=True, rename="camel"):
    version: str
    rules: list[RuleUse]
    ignored_headers: list[str]


class Comparison(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    verdict: Verdict
    summary: str
    checks: Checks
    per_scope_diffs: list[ScopeDiff]
    first_divergence: Divergence | None
    comparator: Comparator
    unused_rules: list[RuleUse]
    base: str
    baseline: Result
    candidate: Result

    @property
    def exit_code(self) -> int:
        """0 only if the two are identical and the candidate passed."""
        if self.verdict == "drift":
            return EXIT_CODES["assertion_failed"]
        unmeasured = 0 if self.verdict == "identical" else EXIT_CODES["measurement_failed"]
        return EXIT_CODES[self.candidate.outcome] or unmeasured


def compare(recipe: Recipe, baseline: Journal, candidate: Journal, policy: Policy, base: BaseKind) -> Comparison:
    results = judge(recipe, baseline), judge(recipe, candidate)
    diff = compare_sides(side_of(recipe, baseline), side_of(recipe, candidate), policy)
    scopes = diff.scopes
    if not any(scope.row_count_a or scope.row_count_b for scope in scopes):
        nothing = "Neither run left a row in any scope, so nothing was compared."
        scopes = [scope if scope.reason else indeterminate(scope.scope, nothing) for scope in scopes]
    verdict = overall(scopes)
    shared = baseline.versions.base is not None and baseline.versions.base == candidate.versions.base
    return Comparison(
        verdict=verdict,
        summary=summary(verdict, results[0].outcome, results[1].outcome),
        checks=Checks(verdict, _contracts("product", *results), _contracts("safety", *results)),
        per_scope_diffs=scopes,
        first_divergence=first_divergence(scopes),
        comparator=Comparator(policy.version, diff.rules, list(TRANSPORT_HEADERS)),
        unused_rules=[use for use in diff.rules if not use.matches and not use.suspended],
        base=BASE_NOTES[base] if shared else "The two sides did not start from one base.",
        baseline=results[0],
        candidate=results[1],
    )


def summary(verdict: str, baseline: str, candidate: str) -> str:
    """Such as "identical, both failed"."""
    one, other = ("failed" if outcome == "assertion_failed" else label(outcome) for outcome in (baseline, candidate))
    if one == other and one in ("passed", "failed"):
        return f"{verdict}, both {one}"
    return f"{verdict}, baseline {one}, candidate {other}"


def _contracts(kind: AssertionKind, baseline: Result, candidate: Result) -> Contracts:
    return Contracts(_contract(kind, baseline), _contract(kind, candidate))


def _contract(kind: AssertionKind, result: Result) -> Contract:
    verdicts = [each.verdict for each in result.assertions if each.kind == kind]
    complete = result.outcome in ("passed", "assertion_failed") and not result.gaps
    verdict: judged.Verdict = "held" if complete and set(verdicts) == {"held"} else "unmeasured"
    return Contract("failed" if "failed" in verdicts else verdict, verdicts.count("held"), len(verdicts))


def first_divergence(scopes: list[ScopeDiff]) -> Divergence | None:
    found = [
        (row.event_a or row.event_b or 0, Divergence(scope.scope, row.key, index))
        for scope in scopes
        for index, row in enumerate(scope.differences)
    ]
    return min(found, key=lambda entry: entry[0])[1] if found else None
