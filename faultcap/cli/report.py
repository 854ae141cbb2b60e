"""A result, for a person at a terminal."""

import os
import sys
from collections.abc import Iterator, Sequence

from faultcap.judge.assertions import shown
from faultcap.judge.progress import after_setup
from faultcap.judge.timeline import Line, coverage_line, label, repeats_line, timeline
from faultcap.spec import journal as j
from faultcap.spec.result import Result
from faultcap.terminal import one_line

STEPS_IN_FULL = 12
LINES_PER_STEP = 12
STATEMENTS_PER_STEP = 6
HELD_IN_FULL = 20
LOG_LINES = 15
WIDTH = 140
MARKS = {"plain": " ", "quiet": " ", "fault": "*", "gap": "!"}
RED, GREEN, YELLOW = 31, 32, 33


def announce(words: str, exit_code: int, detail: str = "") -> None:
    """The line that says how it ended: the only one with colour, and green only for exit 0."""
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        colour = {0: GREEN, 1: RED}.get(exit_code, YELLOW)
        words = f"\x1b[1;{colour}m{words}\x1b[0m"
    print(words + one_line(detail), flush=True)


def short_timeline(journal: j.Journal, result: Result) -> Iterator[str]:
    """Every step of a short run. Of a long one, the last step and those with a fault, a gap or a failure."""
    events = after_setup(journal)
    start = events[0].seq if events else 0
    lines = [line for line in timeline(journal) if line.seq >= start and line.tone != "quiet"]
    blocks = _blocks(lines)
    judged = {seq for each in result.assertions if each.verdict != "held" for seq in each.events}
    notable = [
        index
        for index, block in enumerate(blocks)
        if any(line.tone != "plain" or line.seq in judged for line in block) or index == len(blocks) - 1
    ]
    kept = range(len(blocks)) if len(blocks) <= STEPS_IN_FULL else notable[-STEPS_IN_FULL:]
    previous = -1
    for index in kept:
        if index > previous + 1:
            yield f"  … {index - previous - 1:,} more"
        yield from _block(blocks[index], journal)
        previous = index


def assertion_lines(result: Result) -> Iterator[str]:
    held = sum(each.verdict == "held" for each in result.assertions)
    for each in result.assertions:
        if each.verdict != "held" or held <= HELD_IN_FULL:
            safety = " (safety)" if each.kind == "safety" else ""
            yield one_line(f"  {each.verdict:<10}  {each.id}{safety}{f': {each.reason}' if each.reason else ''}", 600)
    if held > HELD_IN_FULL:
        yield f"  {'held':<10}  {held:,} assertions"


def log_tail(journal: j.Journal, result: Result) -> Iterator[str]:
    """The end of a log, where the target's own words are likely to explain the outcome."""
    exited = [event.service for event in journal.of(j.ProcessExited)]
    logged = journal.of(j.Logged)
    erred = any(answer.status >= 500 for answer in journal.of(j.ResponseReceived)) or journal.of(j.ScenarioBroke)
    if result.outcome == "passed" or not logged or not (exited or erred or result.outcome == "provisioning_failed"):
        return
    unready = logged[-1].service if result.outcome == "provisioning_failed" else j.TARGET
    service = exited[0] if exited else unready
    stop = next((event.seq for event in reversed(after_setup(journal)) if _is_stop(event)), len(journal.events))
    parts = [event for event in logged if event.service == service]
    # What a process says as it is shut down would push the cause out of view.
    text = "".join(event.text for event in [part for part in parts if part.seq < stop] or parts)
    if lines := text.rstrip().splitlines()[-LOG_LINES:]:
        yield f"The end of the {service} log:"
        yield from (one_line(f"  | {line}", 2 * WIDTH) for line in lines)


def summary_lines(result: Result) -> Iterator[str]:
    yield f"  {coverage_line(result)}; isolation: {result.isolation}"
    if result.order:
        yield one_line(f"  in the order in which {result.order}")
    if result.repeats.runs > 1:
        yield f"  {repeats_line(result.repeats)}"
    listed = {f"{each.id}: {each.reason}" for each in result.assertions}
    for gap in result.gaps:
        if gap.reason not in listed:
            yield one_line(f"  also {label(gap.outcome)}: {gap.reason}", 600)
    yield from (one_line(f"  not measured: {what}") for what in result.not_measured)
    for use in result.fixtures_used:
        yield one_line(f"  rests on a fixture for {use.tool} ({use.provenance})")
    for need in result.requirements:
        args = f", args: {shown(need.args, 600)}" if need.args else ""
        yield one_line(f"  add to a --fixtures file: tool: {need.tool}, args_hash: {need.args_hash}{args}")


def _is_stop(event: j.AnyEvent) -> bool:
    return isinstance(event, j.PhaseStarted) and event.phase == "stop"


def _blocks(lines: Sequence[Line]) -> list[list[Line]]:
    blocks: list[list[Line]] = []
    for line in lines:
        if not blocks or line.step != blocks[-1][0].step:
            blocks.append([])
        blocks[-1].append(line)
    return blocks


def _block(lines: list[Line], journal: j.Journal) -> Iterator[str]:
    # A request's statements must not push its answer out of view, nor those that failed or repeat.
    ran = [(line, event) for line in lines if isinstance(event := journal.events[line.seq], j.StatementRan)]
    ran.sort(key=lambda each: (not each[1].error, not each[0].alike))
    surplus = {line.seq for line, _ in ran[STATEMENTS_PER_STEP:]}
    kept = [line for line in lines if line.seq not in surplus]
    kept = [line for index, line in enumerate(kept) if index < LINES_PER_STEP or line.tone != "plain"]
    kept = kept[: 2 * LINES_PER_STEP]
    top = min(line.depth for line in lines)
    for line in kept:
        yield one_line(f"{MARKS[line.tone]} {'  ' * (line.depth - top)}{line.text}", WIDTH)
    if len(kept) < len(lines):
        yield f"    … {len(lines) - len(kept):,} more"
