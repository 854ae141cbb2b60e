"""Gives each assertion its verdict: held, failed or unmeasured."""

import json
from collections.abc import Iterator
from typing import Any

from faultcap.spec.cel.expressions import Unmeasured
from faultcap.spec.journal import ToolReported
from faultcap.spec.observations import Observations
from faultcap.spec.placeholders import Unbound, expand_json
from faultcap.spec.recipe import Assertion
from faultcap.spec.result import AssertionResult, Verdict

TOOL_VERDICTS: dict[str, Verdict] = {"passed": "held", "failed": "failed", "error": "unmeasured"}
EXPECTED_WORDS = {"equals": "", "one_of": "one of ", "at_most": "at most ", "at_least": "at least "}
SHOWN_CHARACTERS = 200


def same(one: Any, other: Any) -> bool:
    """JSON equality: 1 equals 1.0, but `true` does not equal 1, at any depth."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def shown(value: Any, characters: int = SHOWN_CHARACTERS, *, sort_keys: bool = True) -> str:
    """A value as one line of JSON, cut to a length that fits in a sentence."""
    text = json.dumps(value, ensure_ascii=False, sort_keys=sort_keys, default=str)
    return text if len(text) <= characters else text[: characters - 1] + "…"


def expectation(expected: dict[str, Any]) -> str:
    return " and ".join(EXPECTED_WORDS[comparison] + shown(value) for comparison, value in expected.items())


def check(assertion: Assertion, observations: Observations) -> AssertionResult:
    verdict: Verdict
    observed, expected = None, assertion.expected
    try:
        observed = observations.evaluate(assertion.observe, may_be_empty=assertion.may_be_empty)
        expected = expand_json(expected, observations.values)
        verdict = "held" if _meets_all(observed, expected) else "failed"
        reason = f"observed {shown(observed)}, expected {expectation(expected)}" if verdict == "failed" else ""
    except (Unmeasured, Unbound) as error:
        verdict, reason = "unmeasured", str(error)
    return AssertionResult(
        id=assertion.id,
        kind=assertion.kind,
        verdict=verdict,
        observed=observed,
        expected=expected,
        reason=reason,
        events=list(observations.sources(assertion.observe)),
    )


def tool_assertions(report: ToolReported) -> Iterator[AssertionResult]:
    """One assertion for each case that the tool ran. A skipped case claims nothing, so it gives none."""
    seen: dict[str, int] = {}
    for case in report.cases:
        if case.result == "skipped":
            continue
        seen[case.name] = times = seen.get(case.name, 0) + 1
        yield AssertionResult(
            id=f"{report.step}/{case.name}" + (f" ({times})" if times > 1 else ""),
            kind="product",
            verdict=TOOL_VERDICTS[case.result],
            observed=case.result,
            expected={"equals": "passed"},
            reason="" if case.result == "passed" else case.message or f"{report.tool} reported {case.result}",
            events=[report.seq],
        )


def _meets_all(observed: Any, expected: dict[str, Any]) -> bool:
    if not expected:
        raise Unmeasured("nothing is expected of it: add equals, one_of, at_most or at_least")
    return all(_meets(observed, comparison, value) for comparison, value in expected.items())


def _meets(observed: Any, comparison: str, expected: Any) -> bool:
    if comparison == "equals":
        return same(observed, expected)
    if comparison == "one_of":
        return any(same(observed, choice) for choice in expected)
    if not (_is_number(observed) and _is_number(expected)) and {type(observed), type(expected)} != {str}:
        raise Unmeasured(f"{comparison} needs two numbers or two strings, not {shown(observed)} and {shown(expected)}")
    return bool(observed <= expected if comparison == "at_most" else observed >= expected)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
