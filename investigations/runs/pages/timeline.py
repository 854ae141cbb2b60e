"""The causal timeline as a page shows it: one portion at a time, around the selected event."""

from collections.abc import Callable
from dataclasses import dataclass

from faultcap.judge.progress import after_setup
from faultcap.judge.timeline import Line, timeline
from faultcap.spec import journal as j
from faultcap.spec.result import Result

PORTION = 200
DEEPEST = 6
LONGEST_LINE = 300
STYLES = {"fault": "marked fault", "gap": "marked gap unknown"}


@dataclass(frozen=True)
class Row:
    line: Line
    text: str
    url: str
    style: str
    is_selected: bool
    judged_by: list[str]
    """The failed assertions that read this event."""


@dataclass(frozen=True)
class Jump:
    label: str
    url: str


@dataclass(frozen=True)
class Portion:
    rows: list[Row]
    selected: int
    extent: str
    earlier: Jump | None
    later: Jump | None
    jumps: list[Jump]
    among: str
    """Where the selected event stands among those that share its row."""
    alike: list[Jump]


def portion_of(
    journal: j.Journal, result: Result | None, asked: int | None, everything: bool, url_of: Callable[[int], str]
) -> Portion:
    judged = _judged(result)
    failure = _failure(journal, result)
    fault = next((event.seq for event in journal.events if isinstance(event, j.FaultFired | j.FaultMissed)), None)
    lines = timeline(journal)
    selected = next(seq for seq in (asked, failure, fault, _first_step(journal), 0) if seq is not None)
    current = next((line for line in lines if selected == line.seq or selected in line.alike), lines[0])
    if not everything:
        lines = _notable(lines, journal, {current.seq, *judged})
    position = lines.index(current)
    start = position - position % PORTION
    end = min(start + PORTION, len(lines))

    def row(line: Line) -> Row:
        is_heading = isinstance(journal.events[line.seq], j.PhaseStarted | j.StepStarted)
        style = f"depth-{min(line.depth, DEEPEST)} {STYLES.get(line.tone, 'heading' if is_heading else '')}"
        text = line.text[:LONGEST_LINE]
        return Row(line, text, url_of(line.seq), style, line is current, judged.get(line.seq, []))

    def jump(label: str, seq: int | None) -> Jump | None:
        return None if seq is None else Jump(label, url_of(seq))

    alike = [current.seq, *current.alike]
    place = alike.index(selected) if selected in alike else 0
    neighbours = [
        jump("Previous", alike[place - 1] if place else None),
        jump("Next", next(iter(alike[place + 1 :]), None)),
    ]
    shown = f"{start + 1:,} to {end:,} of {len(lines):,}" if len(lines) > PORTION else f"{len(lines):,}"
    return Portion(
        rows=[row(line) for line in lines[start:end]],
        selected=selected,
        extent=f"{shown} {'rows' if any(line.alike for line in lines) else 'events'}"
        if everything
        else f"{shown} main events, of {len(journal.events):,} in all",
        earlier=jump("Earlier events", lines[start - 1].seq if start else None),
        later=jump("Later events", lines[end].seq if end < len(lines) else None),
        jumps=list(filter(None, [jump("Jump to the fault", fault), jump("Jump to the failure", failure)])),
        among=f"{place + 1:,} of {len(alike):,} alike" if current.alike else "",
        alike=list(filter(None, neighbours)),
    )


def _judged(result: Result | None) -> dict[int, list[str]]:
    judged: dict[int, list[str]] = {}
    for assertion in result.assertions if result else ():
        for seq in assertion.events if assertion.verdict == "failed" else ():
            judged.setdefault(seq, []).append(assertion.id)
    return judged


def _failure(journal: j.Journal, result: Result | None) -> int | None:
    """What the first failed assertion read last; otherwise the first thing that ruled out a pass."""
    for assertion in result.assertions if result else ():
        if assertion.verdict == "failed" and assertion.events:
            return max(assertion.events)
    gaps = j.GapFound | j.ScenarioBroke | j.CallBlocked | j.FixtureRequired | j.ProcessExited
    return next((event.seq for event in journal.events if isinstance(event, gaps)), None)


def _first_step(journal: j.Journal) -> int | None:
    return next((event.seq for event in after_setup(journal) if isinstance(event, j.StepStarted)), None)


def _notable(lines: list[Line], journal: j.Journal, wanted: set[int]) -> list[Line]:
    """Without routine, and without a set-up that went well, but with the cause of all that is kept."""
    steps_began = next((event.seq for event in journal.of(j.PhaseStarted) if event.phase == "steps"), 0)
    kept: list[Line] = []
    depth_needed = 0
    for line in reversed(lines):
        notable = line.tone in STYLES or line.seq in wanted or (line.tone == "plain" and line.seq >= steps_began)
        if notable or line.depth < depth_needed:
            kept.append(line)
            depth_needed = line.depth
    return kept[::-1]
