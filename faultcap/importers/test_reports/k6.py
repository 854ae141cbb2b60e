"""k6's end-of-test summary, from `handleSummary` or `--summary-export`."""

from collections.abc import Iterator
from typing import Any

import msgspec

from faultcap.importers.source import Source, shaped
from faultcap.importers.types import Case, CaseResult, Failure, Imported


class Verdict(msgspec.Struct):
    ok: bool


class Metric(msgspec.Struct):
    thresholds: dict[str, bool | Verdict] | None = None


class Check(msgspec.Struct):
    name: str
    passes: int
    fails: int


class Group(msgspec.Struct):
    name: str = ""
    groups: "dict[str, Group] | list[Group] | None" = None
    checks: dict[str, Any] | list[Any] | None = None


class Summary(msgspec.Struct):
    metrics: dict[str, Any]
    root_group: Group | None = None


def recognises(source: Source) -> bool:
    return (
        source.is_json and "metrics" in source.keys and ("root_group" in source.keys or b'"iterations"' in source.data)
    )


def read(source: Source) -> Imported:
    summaries = shaped(source.documents(), list[Summary])
    metrics = [item for summary in summaries for item in summary.metrics.items()]
    thresholds = [
        case for cases in source.each("Metric", metrics, lambda item, _: thresholds_of(*item)) for case in cases
    ]
    given = [check for summary in summaries for check in checks_in(summary.root_group or Group(), [])]
    checks = source.each("Check", given, lambda item, _: check_of(*item))
    counts = {
        "thresholds": len(thresholds),
        "failed_thresholds": sum(case.result == "failed" for case in thresholds),
        "checks": len(checks),
        "failed_checks": sum(case.result == "failed" for case in checks),
    }
    cases = thresholds + checks
    failures = [failure_of(case) for case in cases if case.result == "failed"]
    return Imported(format="k6", counts=counts, cases=cases, failures=failures)


def thresholds_of(name: str, raw: Any) -> list[Case]:
    cases = []
    for expression, verdict in (shaped(raw, Metric).thresholds or {}).items():
        # In `--summary-export`, a bare true means that the threshold was crossed.
        held = verdict.ok if isinstance(verdict, Verdict) else not verdict
        figures = shaped(raw.get("values", raw), dict[str, Any])
        measured = ", ".join(
            f"{key}={value:{'d' if type(value) is int else 'g'}}"
            for key, value in sorted(figures.items())
            if type(value) in (int, float)
        )
        result: CaseResult = "passed" if held else "failed"
        cases.append(Case(name=f"{name}: {expression}", suite="thresholds", result=result, message=measured))
    return cases


def checks_in(group: Group, path: list[str]) -> Iterator[tuple[str, Any]]:
    for check in members(group.checks):
        yield " / ".join(["checks", *path]), check
    for child in members(group.groups):
        yield from checks_in(child, [*path, child.name])


def members(given: dict[str, Any] | list[Any] | None) -> list[Any]:
    return list(given.values()) if isinstance(given, dict) else given or []


def check_of(suite: str, raw: Any) -> Case:
    check = shaped(raw, Check)
    return Case(
        name=check.name,
        suite=suite,
        result="failed" if check.fails else "passed" if check.passes else "skipped",
        message=f"{check.fails} of {check.passes + check.fails} failed",
    )


def failure_of(case: Case) -> Failure:
    return Failure(
        title=f"{'Threshold crossed' if case.suite == 'thresholds' else 'Check failed'}: {case.name}",
        fingerprint=[case.suite, case.name],
        payload={"expected": case.name, "observed": case.message, "suite": case.suite},
    )
