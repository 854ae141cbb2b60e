"""A comparison, for a person at a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from faultcap.cli.report import assertion_lines
from faultcap.judge.assertions import shown
from faultcap.judge.compare import wording
from faultcap.judge.compare.comparison import Comparison
from faultcap.judge.compare.diff import RowDiff
from faultcap.judge.timeline import counted, label
from faultcap.terminal import one_line

if TYPE_CHECKING:
    from faultcap.comparing import Learning

ROWS_SHOWN = 12
FIELDS_SHOWN = 4
VALUE_WIDTH = 110


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    for scope in comparison.per_scope_diffs:
        yield one_line(f"{scope.scope}: {scope.verdict}. {wording.scope_words(scope)}")
        # However many rows differ, one whose status changed is among those shown.
        for row in sorted(scope.differences, key=lambda row: "status" not in row.field_names)[:ROWS_SHOWN]:
            yield from map(one_line, _row(row))
        if len(scope.differences) > ROWS_SHOWN:
            yield f"  … {len(scope.differences) - ROWS_SHOWN:,} more; --json has them all"
    if first := comparison.first_divergence:
        yield one_line(f"First divergence: {wording.key_words(first.key)}")
    for role, result in (("Baseline", comparison.baseline), ("Candidate", comparison.candidate)):
        yield ""
        yield one_line(f"{role} {result.build}: {label(result.outcome)}. {result.reason}", 300)
        yield from assertion_lines(result)
    yield ""
    yield comparison.base
    yield from map(one_line, _policy(comparison))
    checks = comparison.checks
    yield ""
    yield f"Baseline equivalence  {checks.equivalence} ({wording.scopes_measured(comparison.per_scope_diffs)})"
    for name, contracts in (("Product contracts", checks.product), ("Safety contracts", checks.safety)):
        sides = [
            f"{side.verdict} ({wording.contract_count(side)})" for side in (contracts.baseline, contracts.candidate)
        ]
        yield f"{name:<21} baseline {sides[0]}; candidate {sides[1]}"


def learning_lines(learning: "Learning", out: str) -> Iterator[str]:
    if learning.policy:
        for each in learning.proposed:
            yield one_line(f"  {each.kind:<10}  {wording.rule_words(each.rule)}", 160)
        yield one_line(
            f"{counted(len(learning.proposed), 'rule')} proposed from {counted(learning.runs, 'run')}, in {out}."
        )
        yield one_line(f"None applies yet. Read them and their evidence, then pass --policy {out}.")
    if learning.reason:
        yield one_line(learning.reason)
    for left in learning.unexplained[:ROWS_SHOWN]:
        yield one_line(f"  {left.scope}, {left.at}, {left.path}: {left.reason} ({left.evidence})")


def _row(row: RowDiff) -> Iterator[str]:
    yield f"  {wording.KINDS[row.kind]}: {wording.key_words(row.key)}"
    if row.kind in ("only_in_a", "only_in_b"):
        whole = shown(wording.headers_last(row.row), VALUE_WIDTH, sort_keys=False)
        yield f"    {'-' if row.kind == 'only_in_a' else '+'} {whole}"
    for field in row.fields[:FIELDS_SHOWN]:
        for sign, value in zip("-+", wording.field_sides(field, VALUE_WIDTH), strict=True):
            if value is not None:
                yield f"    {sign} {field.path}: {value}"
    if len(row.fields) > FIELDS_SHOWN:
        yield "    … and more fields"


def _policy(comparison: Comparison) -> Iterator[str]:
    comparator = comparison.comparator
    yield f"Policy {comparator.version[:19]}: {counted(len(comparator.rules), 'rule')}, and transport headers left out."
    for use in comparison.unused_rules:
        yield f"  matched nothing: {use.kind} {wording.rule_words(use.rule)}"
    for use in comparator.rules:
        if use.suspended:
            yield f"  not applied, since it would hide a change of order: {use.kind} {wording.rule_words(use.rule)}"
    if comparison.verdict == "drift" and not comparator.rules:
        yield "  If some of this is noise, such as ids and times, --learn FILE proposes rules for it."
