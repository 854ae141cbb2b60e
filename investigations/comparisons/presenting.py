"""What the diff page shows, decided here so that its template only prints."""

from dataclasses import dataclass

from faultcap.judge.assertions import shown
from faultcap.judge.compare import wording
from faultcap.judge.compare.comparison import Comparison
from faultcap.judge.compare.diff import FIELDS_AT_MOST, RowDiff
from faultcap.judge.compare.scopes import ScopeDiff
from faultcap.judge.timeline import counted

ROWS_PER_PAGE = 25
VALUE_CHARACTERS = 600


@dataclass(frozen=True)
class Change:
    prefix: str
    a: str | None
    b: str | None


@dataclass(frozen=True)
class ShownRow:
    anchor: str
    name: str
    changes: list[Change]
    has_more: bool
    event_a: int | None
    event_b: int | None


@dataclass(frozen=True)
class ShownScope:
    diff: ScopeDiff
    words: str
    groups: list[tuple[str, list[ShownRow]]]
    equal: str | None
    portion: str | None
    previous: int | None
    following: int | None


def anchor(scope: str, index: int) -> str:
    return f"{scope}-{index + 1}"


def page_of(index: int) -> int:
    return index // ROWS_PER_PAGE + 1


def shown_scope(scope: ScopeDiff, page: int) -> ShownScope:
    count = len(scope.differences)
    last = page_of(max(count - 1, 0))
    page = min(max(page, 1), last)
    start = (page - 1) * ROWS_PER_PAGE
    rows = list(enumerate(scope.differences[start : start + ROWS_PER_PAGE], start))
    groups = [
        (heading, [_row(anchor(scope.scope, index), row) for index, row in rows if row.kind == kind])
        for kind, heading in wording.KINDS.items()
    ]
    equal = (scope.row_count_a or 0) - sum(row.kind != "only_in_b" for row in scope.differences)
    return ShownScope(
        diff=scope,
        words=wording.scope_words(scope),
        groups=[group for group in groups if group[1]],
        equal=f"{counted(equal, 'equal row')} folded away" if count and equal else None,
        portion=f"Differences {start + 1:,} to {start + len(rows):,} of {count:,}" if last > 1 else None,
        previous=page - 1 if page > 1 else None,
        following=page + 1 if page < last else None,
    )


def contract_rows(result: Comparison) -> list[tuple[str, list[tuple[str, str, str]]]]:
    """For each kind of contract, each side's role, verdict and count."""
    return [
        (
            name,
            [
                (role, side.verdict, wording.contract_count(side))
                for role, side in (("Baseline", contracts.baseline), ("Candidate", contracts.candidate))
            ],
        )
        for name, contracts in (
            ("Product contracts", result.checks.product),
            ("Safety contracts", result.checks.safety),
        )
    ]


def _row(anchor: str, row: RowDiff) -> ShownRow:
    changes = [Change(f"{field.path}: ", *wording.field_sides(field, VALUE_CHARACTERS)) for field in row.fields]
    if row.kind in ("only_in_a", "only_in_b"):
        whole = shown(wording.headers_last(row.row), VALUE_CHARACTERS, sort_keys=False)
        changes = [Change("", whole, None) if row.kind == "only_in_a" else Change("", None, whole)]
    name = wording.key_words(row.key)
    return ShownRow(anchor, name, changes, len(row.fields) == FIELDS_AT_MOST, row.event_a, row.event_b)
