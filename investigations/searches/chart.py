"""The geometry of a minimization's chart: one measure of size against the runs made."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from faultcap.search.provenance import VERDICT_LABELS, Reduction, Size

LEFT, RIGHT, TOP, BOTTOM = 46, 410, 10, 150
MEASURES: dict[str, Callable[[Size], int]] = {
    "Steps": lambda size: size.setup + size.steps,
    "Rows": lambda size: size.rows or 0,
    "Bytes": lambda size: size.bytes,
}


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    label: str
    accepted: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    description: str
    line: str
    dots: list[Mark]
    x_ticks: list[Mark]
    y_ticks: list[Mark]


def charts(before: Size, attempts: Sequence[Reduction]) -> list[Chart]:
    return [_chart(title, of, before, attempts) for title, of in MEASURES.items() if of(before) and attempts]


def _chart(title: str, of: Callable[[Size], int], before: Size, attempts: Sequence[Reduction]) -> Chart:
    runs, sizes = _ticks(attempts[-1].runs_so_far), _ticks(of(before))

    def at(run: int, size: int, label: str = "", accepted: bool = False) -> Mark:
        x, y = LEFT + (RIGHT - LEFT) * run / runs[-1], BOTTOM - (BOTTOM - TOP) * size / sizes[-1]
        return Mark(round(x, 1), round(y, 1), label, accepted)

    dots = [
        at(
            each.runs_so_far,
            of(each.size),
            f"Attempt {each.number}, {VERDICT_LABELS[each.verdict]}: {of(each.size):,} {title.lower()}",
            each.verdict == "accepted",
        )
        for each in attempts
    ]
    drops = "".join(f"H{dot.x}V{dot.y}" for dot in dots if dot.accepted)
    after = next((each.size for each in reversed(attempts) if each.verdict == "accepted"), before)
    return Chart(
        title=title,
        description=f"{title} went from {of(before):,} to {of(after):,} in {attempts[-1].runs_so_far:,} runs.",
        line=f"M{LEFT} {at(0, of(before)).y}{drops}H{dots[-1].x}",
        dots=dots,
        x_ticks=[at(run, 0, f"{run:,}") for run in runs],
        y_ticks=[at(0, size, f"{size:,}") for size in sizes],
    )


def _ticks(most: int) -> range:
    """Round numbers from 0 that reach `most` in at most five strides."""
    power = 10 ** max(0, math.floor(math.log10(most / 5)))
    stride = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= most)
    return range(0, most + stride, stride)
