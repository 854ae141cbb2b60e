"""How each case stands: its latest outcome, its recent history, and the builds on either side of a failure."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import takewhile
from uuid import UUID

from django.db.models import F, Window
from django.db.models.functions import DenseRank, RowNumber

from capsules import vault
from faultcap import seam
from faultcap.gate.rules import SEVERITY, Status, blocks, status_of
from faultcap.gate.server import Origin
from investigations.corpus.models import CaseRun, CorpusRun, RegressionCase, ReportedResult
from investigations.corpus.services import Label
from investigations.corpus.serving import gap_given, is_being_proved
from projects.models import Actor

HISTORY = 30
TONES: dict[Status, str] = {"passed": "good", "failed": "bad", "open": "warn", "not_measured": "unknown"}
CASES = RegressionCase.objects.select_related(
    "content", "new_label", "promoted_by", "retired_by", "proof_job", "project"
)


@dataclass(frozen=True)
class Entry:
    """One case in one corpus run."""

    rows: list[CaseRun]
    open_until: date | None
    commit = link = reported_by = None

    @cached_property
    def deciding(self) -> CaseRun:
        return min((row for row in self.rows if row.gates), key=lambda row: SEVERITY.index(self._status(row)))

    @property
    def status(self) -> Status:
        return self._status(self.deciding)

    @property
    def tone(self) -> str:
        return TONES[self.status]

    @property
    def build(self) -> str:
        return self.deciding.corpus_run.build

    @property
    def version(self) -> str:
        return self.deciding.build_version

    @property
    def at(self) -> datetime:
        return self.deciding.created_at

    def _status(self, row: CaseRun) -> Status:
        return status_of(row.outcome, self.open_until, seam.now().date())


@dataclass(frozen=True)
class ReportedEntry:
    """One case in a gate that ran in CI."""

    status: Status
    build: str
    commit: str | None
    link: str | None
    at: datetime
    reported_by: Actor
    version = ""
    rows = ()

    @property
    def tone(self) -> str:
        return TONES[self.status]


AnyEntry = Entry | ReportedEntry


@dataclass(frozen=True)
class CaseStanding:
    case: RegressionCase
    label: Label | None
    history: list[AnyEntry]
    """Newest first."""
    gone: vault.Gone | None

    @property
    def is_gone(self) -> bool:
        return self.gone is not None

    @property
    def is_being_proved(self) -> bool:
        return not self.gone and is_being_proved(self.case)

    @property
    def obstacle(self) -> str:
        """Why it cannot be run now, or nothing."""
        gap = gap_given(self.case, self.gone)
        return gap.reason if gap else ""

    @property
    def name(self) -> str:
        return self.label.name if self.label and not self.gone else str(self.case)

    @property
    def title(self) -> str:
        return self.label.title if self.label and self.label.title and not self.gone else self.name

    @property
    def latest(self) -> AnyEntry | None:
        return self.history[0] if self.history else None

    @property
    def status(self) -> Status:
        # An old pass says nothing for a case that can no longer be run.
        return self.latest.status if self.latest and not self.obstacle else "not_measured"

    @property
    def tone(self) -> str:
        return TONES[self.status]

    @property
    def variants(self) -> list[CaseRun]:
        return (
            [row for row in self.latest.rows if row.part == CaseRun.Part.VARIANT and row.run_id] if self.latest else []
        )

    @property
    def last_passing(self) -> AnyEntry | None:
        return next((entry for entry in self.history if entry.status == "passed"), None)

    @property
    def first_failing(self) -> AnyEntry | None:
        since = takewhile(lambda entry: entry.status != "passed", self.history)
        return next((entry for entry in reversed(list(since)) if entry.status != "not_measured"), None)

    @property
    def is_new_failure(self) -> bool:
        return self.status == "failed" and self.first_failing is self.latest and self.last_passing is not None


def entries(rows: Iterable[CaseRun], reported: Iterable[ReportedEntry], case: RegressionCase) -> list[AnyEntry]:
    by_run: dict[UUID, list[CaseRun]] = defaultdict(list)
    for row in rows:
        by_run[row.corpus_run_id].append(row)
    found: list[AnyEntry] = [*(Entry(group, case.open_until) for group in by_run.values()), *reported]
    return sorted(found, key=lambda entry: entry.at, reverse=True)[:HISTORY]


def _reported(cases: Sequence[RegressionCase]) -> dict[UUID, list[ReportedEntry]]:
    age = Window(RowNumber(), partition_by="case", order_by=F("created_at").desc())
    recent = ReportedResult.objects.filter(case__in=cases).annotate(age=age).filter(age__lte=HISTORY)
    marks, today = {case.id: case.open_until for case in cases}, seam.now().date()
    found: dict[UUID, list[ReportedEntry]] = defaultdict(list)
    for row, origin in vault.with_contents(recent.select_related("content", "reported_by"), Origin):
        status = status_of(row.outcome, marks[row.case_id], today)
        entry = ReportedEntry(status, origin.build, origin.commit, origin.link, row.created_at, row.reported_by)
        found[row.case_id].append(entry)
    return found


def standings(cases: Sequence[RegressionCase]) -> list[CaseStanding]:
    """In the order given, with the same few queries for any number of cases."""
    labels = vault.unseal_many([case.sealed_label for case in cases], Label)
    gone = vault.unmet_needs([case.content for case in cases])
    age = Window(DenseRank(), partition_by="case", order_by=F("corpus_run__created_at").desc())
    recent = CaseRun.objects.filter(case__in=cases).annotate(age=age).filter(age__lte=HISTORY)
    rows: dict[UUID, list[CaseRun]] = defaultdict(list)
    for row in recent.select_related("corpus_run", "reason").order_by("created_at"):
        rows[row.case_id].append(row)
    reported = _reported(cases)
    return [
        CaseStanding(
            case,
            labels.get(case.sealed_label.id),
            entries(rows[case.id], reported[case.id], case),
            gone.get(case.content_id),
        )
        for case in cases
    ]


def by_urgency(found: Iterable[CaseStanding]) -> list[CaseStanding]:
    return sorted(found, key=lambda standing: (not standing.is_new_failure, SEVERITY.index(standing.status)))


@dataclass(frozen=True)
class CorpusOutcome:
    entries: dict[RegressionCase, Entry | None]
    """None for a case that has not been run yet."""

    @property
    def statuses(self) -> list[Status]:
        return [entry.status if entry else "not_measured" for entry in self.entries.values()]

    @property
    def passed(self) -> bool:
        cases = zip(self.entries, self.statuses, strict=True)
        return bool(self.entries) and not any(blocks(status, case.open_until) for case, status in cases)


def outcome_of(corpus_run: CorpusRun) -> CorpusOutcome:
    rows: dict[UUID, list[CaseRun]] = defaultdict(list)
    for row in corpus_run.case_runs.all():
        rows[row.case_id].append(row)
    cases = corpus_run.cases.all()
    return CorpusOutcome({case: Entry(rows[case.id], case.open_until) if rows[case.id] else None for case in cases})
