"""The overview's tiles: a figure, a link, and how it has moved."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from django.db.models import QuerySet

from faultcap import seam
from projects.pages.slots import Fragment

DAYS = 14
BAR_WIDTH, CHART_HEIGHT = 14, 30
COUNTED_AT_MOST = 1_000
"""Counting stops here, so that the overview costs the same however large the store is."""


@dataclass(frozen=True)
class Bar:
    day: date
    count: int
    x: int
    y: int
    height: int


def tile(label: str, figure: Any, url: str, note: str = "", tone: str = "", trend: QuerySet | None = None) -> Fragment:
    """`trend` is drawn as rows made each day."""
    context = {"label": label, "figure": figure, "url": url, "note": note, "tone": tone}
    return Fragment("components/tile.html", context | {"bars": None if trend is None else _bars(trend)})


def count_of(rows: QuerySet) -> str:
    count = _capped(rows)
    return f"{count:,}{'+' if count == COUNTED_AT_MOST else ''}"


def _capped(rows: QuerySet) -> int:
    return rows.order_by().values("pk")[:COUNTED_AT_MOST].count()


def _bars(rows: QuerySet) -> list[Bar]:
    now = seam.now()
    today = datetime.combine(now.date(), time(), now.tzinfo)
    days = [today - timedelta(days=ago) for ago in reversed(range(DAYS))]
    within = (rows.filter(created_at__gte=day, created_at__lt=day + timedelta(days=1)) for day in days)
    counts = [_capped(day_rows) for day_rows in within]
    heights = [max(3, round(CHART_HEIGHT * count / max(counts))) if count else 1 for count in counts]
    return [
        Bar(day.date(), count, index * BAR_WIDTH, CHART_HEIGHT - height, height)
        for index, (day, count, height) in enumerate(zip(days, counts, heights, strict=True))
    ]
