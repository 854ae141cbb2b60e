"""What the pages show of a cut, decided here so that their templates only print."""

from dataclasses import dataclass
from typing import Any

from capsules.jobs.models import Job
from faultcap.cut import result
from faultcap.judge.timeline import counted
from faultcap.spec.dataset import Row
from investigations.cuts.models import Cut
from investigations.workflow.pages.presenting import Stage

STAGES: dict[result.Stage, str] = {
    "finding_rows": "Find rows",
    "reproducing": "Reproduce",
    "shrinking": "Shrink",
    "disguising": "Disguise",
    "confirming": "Confirm",
}
COLUMNS_SHOWN = 6
ROWS_SHOWN = 12
LONGEST_CELL = 60


@dataclass(frozen=True)
class Cell:
    text: str
    is_null: bool
    decides: bool
    is_kept: bool


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: list[list[Cell]]
    left_out: str
    decides: bool


def standing(cut: Cut) -> tuple[str, str]:
    """A badge's word and tone."""
    if cut.job.state == Job.State.FINISHED:
        return ("reproduced", "good") if cut.reproduced else ("not reproduced", "unknown")
    words = {Job.State.PAUSED: ("needs values", "warn"), Job.State.FAILED: ("could not run", "warn")}
    return words.get(Job.State(cut.job.state), (cut.job.state, ""))


def stages(job: Job) -> list[Stage]:
    """Of one that is under way, or that stopped."""
    reached = list(STAGES).index(job.progress["stage"]) if job.progress else -1
    rows, runs = job.progress.get("rows_read"), job.progress.get("runs")
    counts = f"{counted(rows, 'row')} read, {counted(runs or 0, 'run')}" if rows else ""
    here = ("current", counts) if job.in_progress else ("warn", "stopped here")
    return [
        Stage(label, *(here if place == reached else ("done" if place < reached else "", "")))
        for place, label in enumerate(STAGES.values())
    ]


def tables(outcome: result.Cut) -> list[Table]:
    """Those with the deciding cells come first."""
    datasets = outcome.recipe.data.values() if outcome.recipe else ()
    found = [_table(name, rows, outcome) for each in datasets for name, rows in each.rows.items() if rows]
    return sorted(found, key=lambda table: not table.decides)


def _table(name: str, rows: list[Row], outcome: result.Cut) -> Table:
    deciding = [cell for cell in outcome.deciding if cell.table == name]
    kept = {(each.where, each.value) for each in outcome.kept}

    def cell(row: Row, column: str) -> Cell:
        text = _text(row.get(column))
        return Cell(
            text=text if len(text) <= LONGEST_CELL else f"{text[: LONGEST_CELL - 1]}…",
            is_null=row.get(column) is None,
            decides=any(each.column == column and each.key.items() <= row.items() for each in deciding),
            is_kept=(f"{name}.{column}", text) in kept,
        )

    every = list(rows[0])
    shown = sorted(rows, key=lambda row: not any(cell(row, each.column).decides for each in deciding))[:ROWS_SHOWN]
    marked = {column for row in shown for column in every if (one := cell(row, column)).decides or one.is_kept}
    marked |= {column for each in deciding for column in each.key}
    chosen = sorted(every, key=lambda column: column not in marked)[: max(COLUMNS_SHOWN, len(marked))]
    columns = [column for column in every if column in chosen]
    more = {"more row": len(rows) - len(shown), "more column": len(every) - len(columns)}
    left_out = " and ".join(counted(number, what) for what, number in more.items() if number)
    return Table(name, columns, [[cell(row, column) for column in columns] for row in shown], left_out, bool(deciding))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return str(value.get("hex"))
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
