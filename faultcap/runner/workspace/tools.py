"""Runs an outside test tool and reads the cases in its report."""

from collections.abc import Callable
from pathlib import Path

from faultcap.errors import Refusal
from faultcap.importers.reading import read_file
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.folders import matching
from faultcap.runner.sandbox.processes import Process
from faultcap.spec.journal import ToolCase

MESSAGE_CHARACTERS = 2000


def run_tool(
    start: Callable[[], Process], workspace: Path, report: str, timeout: float, check_alive: Callable[[], None]
) -> list[ToolCase]:
    """`report` is a path in the workspace, or a pattern for a tool that writes several files."""
    stale = _stamped(workspace, report)
    process = start()
    code = process.finish(timeout, check_alive)
    ended = f"`{process.title}` ended with exit code {code}"
    paths = sorted(path for path, _ in _stamped(workspace, report) - stale)
    if not paths:
        raise WorkspaceError(process.explain(f"{ended} and wrote no report at {report}."))
    try:
        reports = [read_file(path) for path in paths]
    except Refusal as refusal:
        raise WorkspaceError(f"The report cannot be read. {refusal.detail.removeprefix(f'{workspace}/')}") from None
    if any(each.counts.get("broken") for each in reports):
        raise WorkspaceError(
            "Some entries of the report cannot be read, and could be failures. See `faultcap inspect`."
        )
    cases = [
        ToolCase(".".join(filter(None, [case.suite, case.name])), case.result, case.message[:MESSAGE_CHARACTERS])
        for each in reports
        for case in each.cases
    ]
    if not cases:
        raise WorkspaceError(process.explain(f"{ended}, and its report holds no case."))
    if code and all(case.result in ("passed", "skipped") for case in cases):
        # A suite that was cut short reports only the cases that it got to.
        raise WorkspaceError(process.explain(f"{ended}, though its report shows no failure."))
    return cases


def _stamped(workspace: Path, report: str) -> set[tuple[Path, int]]:
    files = (path for path in matching(workspace, report) if path.is_file())
    return {(path, path.stat().st_ctime_ns) for path in files if path.resolve().is_relative_to(workspace)}
