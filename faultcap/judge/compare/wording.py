"""A comparison in words, for the terminal and the page alike."""

from msgspec import UNSET

from faultcap.judge.assertions import shown
from faultcap.judge.compare.comparison import Contract
from faultcap.judge.compare.diff import FieldDiff, Key
from faultcap.judge.compare.scopes import ScopeDiff
from faultcap.judge.timeline import counted
from faultcap.spec.policy import Rule

KINDS = {"only_in_a": "only in baseline", "only_in_b": "only in candidate", "changed": "changed", "moved": "moved"}


def key_words(key: Key) -> str:
    return ", ".join(f"{name} {value if isinstance(value, str) else shown(value)}" for name, value in key.items())


def field_sides(field: FieldDiff, characters: int) -> tuple[str | None, str | None]:
    """Both values, with None for a side that lacks the field. Long texts are cut around where they part."""
    a, b = field.a, field.b
    if isinstance(a, str) and isinstance(b, str) and max(len(a), len(b)) > characters:
        shared = next(
            (index for index, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b))
        )
        if (start := shared - characters // 4) > 0:
            a, b = f"…{a[start:]}", f"…{b[start:]}"
    return None if a is UNSET else shown(a, characters), None if b is UNSET else shown(b, characters)


def contract_count(contract: Contract) -> str:
    return f"{contract.held} of {contract.of} held" if contract.of else "no assertion"


def headers_last(row: object) -> object:
    """In sorted order, headers would fill the line before the body began."""
    return dict(sorted(row.items(), key=lambda member: member[0] == "headers")) if isinstance(row, dict) else row


def scope_words(scope: ScopeDiff) -> str:
    if scope.row_count_a is None:
        return scope.reason or ""
    if scope.verdict == "identical":
        return counted(scope.row_count_a, "row")
    sizes = f"{counted(scope.row_count_a, 'row')} in the baseline, {scope.row_count_b:,} in the candidate"
    return f"{counted(len(scope.differences), 'difference')}; {sizes}. {scope.reason or ''}".rstrip()


def scopes_measured(scopes: list[ScopeDiff]) -> str:
    return f"{sum(not scope.reason for scope in scopes)} of {counted(len(scopes), 'scope')} measured in full"


def rule_words(rule: Rule) -> str:
    words = f"the keys of {rule.path}" if rule.keys else rule.path
    if rule.after:
        words += f" after {shown(rule.after)}" + (f" until {shown(rule.until)}" if rule.until else "")
    return f"{words} in {rule.scope}" + (f" ({', '.join(rule.only)})" if rule.only else "")
