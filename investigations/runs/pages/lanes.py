"""The order that did not pass, as two lanes: what each request did, in the order in which it happened."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from faultcap.judge.orders import Footprints
from faultcap.judge.progress import after_setup
from faultcap.judge.timeline import TURNS, counted
from faultcap.spec import journal as j
from faultcap.spec.recipe import Order

MOST_COLLISIONS = 16
MOST_ROWS = 120
LONGEST_DETAIL = 200

Drawn = j.RequestSent | j.ResponseReceived | j.NoAnswer | j.StatementRan | j.Turn


@dataclass(frozen=True)
class Cell:
    lane: int
    text: str
    url: str
    style: str = ""
    detail: str = ""
    collides: bool = False


@dataclass(frozen=True)
class Lanes:
    order: Order
    steps: list[str]
    cells: list[Cell]
    left_out: int


def lanes_of(journal: j.Journal, order: Order, url_of: Callable[[int], str]) -> Lanes | None:
    events, groups = after_setup(journal), {tried.step for tried in journal.of(j.OrdersTried)}
    started = [event for event in events if isinstance(event, j.StepStarted)]
    starts = {event.seq for event in started if event.step in groups}
    steps = sorted((event.step for event in started if event.cause in starts), key=lambda step: step != order.first)
    if len(steps) != 2:
        return None
    own = [event for event in events if isinstance(event, Drawn) and event.step in steps]
    cells = list(_Drawing(journal, order, steps, url_of).cells(own))
    return Lanes(order, steps, cells[:MOST_ROWS], max(0, len(cells) - MOST_ROWS))


class _Drawing:
    def __init__(self, journal: j.Journal, order: Order, steps: list[str], url_of: Callable[[int], str]) -> None:
        self._steps, self._url_of = steps, url_of
        footprints, other = Footprints([journal]), dict(zip(steps, reversed(steps), strict=True))
        ran = [each for each in journal.of(j.StatementRan) if each.step in other]
        colliding = [each for each in ran if footprints.collides(each, other[each.step or ""])]
        self._colliding = {each.seq for each in colliding}
        at_issue = {table for each in ran if each.error for table in each.tables}
        at_issue |= {order.before.table} if order.before and order.before.table else set()
        if len(colliding) > MOST_COLLISIONS and at_issue:
            # Two copies of one request collide nearly everywhere. What matters is where one was held or failed.
            near = [each for each in colliding if not at_issue.isdisjoint(each.tables)]
            held = next((turn.seq for turn in journal.of(j.Turn) if turn.state == "held"), 0)
            last_read = [each for each in near if each.kind == "read" and each.seq < held][-1:]
            colliding = [each for each in near if each.kind != "read"] + last_read
        self._shown = {each.seq for each in colliding} | {each.seq for each in ran if each.error}

    def cells(self, events: Sequence[Drawn]) -> Iterator[Cell]:
        for (step, _), run in groupby(events, key=lambda event: (event.step, self._likeness(event))):
            first, *rest = run
            lane, url = self._steps.index(step or ""), self._url_of(first.seq)
            if isinstance(first, j.StatementRan):
                yield self._statements([first, *(each for each in rest if isinstance(each, j.StatementRan))], lane, url)
            elif isinstance(first, j.RequestSent):
                yield Cell(lane, f"{first.method} {first.path}"[:LONGEST_DETAIL], url, "edge")
            elif isinstance(first, j.ResponseReceived):
                yield Cell(lane, f"answers {first.status}", url, "edge" + " failed" * (first.status >= 500))
            elif isinstance(first, j.NoAnswer):
                yield Cell(lane, "no answer", url, "edge failed")
            elif first.state != "ended":
                yield Cell(lane, TURNS[first.state], url, "waits")

    def _likeness(self, event: j.AnyEvent) -> object:
        if not isinstance(event, j.StatementRan):
            return event.seq
        return (event.kind, event.tables, event.error) if event.seq in self._shown else None

    def _statements(self, run: list[j.StatementRan], lane: int, url: str) -> Cell:
        first = run[0]
        if first.seq not in self._shown:
            colliding = sum(each.seq in self._colliding for each in run)
            among = f", {colliding:,} colliding" if colliding else ""
            return Cell(lane, counted(len(run), "other statement") + among, url, "routine")
        tables = "" if first.kind == "commit" else ", ".join(first.written or first.tables)
        text = f"{first.kind} {tables}".strip() + (f", {len(run):,} times" if len(run) > 1 else "")
        if first.error:
            text += f" fails with {first.error}"
        detail = first.message if first.error else "" if first.kind == "commit" else first.sql
        style = "failed" if first.error else ""
        return Cell(lane, text[:LONGEST_DETAIL], url, style, detail[:LONGEST_DETAIL], first.seq in self._colliding)
