"""The verdict on one scope, in the form that `perScopeDiffs` gives it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec

from faultcap.judge.compare import canonical
from faultcap.judge.compare.diff import Key, RowDiff, diff_keyed

Verdict = Literal["identical", "drift", "indeterminate"]


class ScopeDiff(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """An indeterminate scope has a reason, and no digest or row count that could be mistaken for a measurement."""

    scope: str
    verdict: Verdict
    run_id_filtering_supported: bool
    service: str | None = None
    reason: str | None = None
    sha256_a: str | None = None
    sha256_b: str | None = None
    row_count_a: int | None = None
    row_count_b: int | None = None
    diff: dict[str, list[Any]] | None = None
    """`onlyInA`, `onlyInB` and `changed`, by key; and `moved`, if any row only changed its place."""
    differences: list[RowDiff] = []
    """The same rows, with their values."""


def indeterminate(scope: str, reason: str, *, service: str | None = None, filtering: bool = True) -> ScopeDiff:
    return ScopeDiff(
        scope=scope, verdict="indeterminate", run_id_filtering_supported=filtering, service=service, reason=reason
    )


def measured(scope: str, a: Sequence[bytes], b: Sequence[bytes], differences: list[RowDiff]) -> ScopeDiff:
    """The digests decide. The differences only explain."""
    digests = canonical.digest(a), canonical.digest(b)
    return ScopeDiff(
        scope=scope,
        verdict="identical" if digests[0] == digests[1] else "drift",
        run_id_filtering_supported=True,
        sha256_a=digests[0],
        sha256_b=digests[1],
        row_count_a=len(a),
        row_count_b=len(b),
        diff=None if digests[0] == digests[1] else _by_key(differences),
        differences=differences,
    )


def overall(scopes: Iterable[ScopeDiff]) -> Verdict:
    verdicts = {scope.verdict for scope in scopes}
    if "drift" in verdicts:
        return "drift"
    return "identical" if verdicts == {"identical"} else "indeterminate"


def compare_tables(scope: str, a: list[Any], b: list[Any], key: str, volatile: Sequence[str]) -> ScopeDiff:
    """Two lists of rows whose order means nothing."""
    one, other = (canonical.in_key_order(rows, [key], volatile) for rows in (a, b))
    return measured(scope, one, other, [] if one == other else diff_keyed(one, other, [key]))


def _by_key(differences: list[RowDiff]) -> dict[str, list[Any]]:
    def bare(key: Key) -> Any:
        return next(iter(key.values())) if len(key) == 1 else key

    moved = [bare(row.key) for row in differences if row.kind == "moved"]
    return {
        "onlyInA": [bare(row.key) for row in differences if row.kind == "only_in_a"],
        "onlyInB": [bare(row.key) for row in differences if row.kind == "only_in_b"],
        "changed": [{**row.key, "fieldNames": row.field_names} for row in differences if row.kind == "changed"],
        **({"moved": moved} if moved else {}),
    }
