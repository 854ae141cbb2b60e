"""Storing occurrences, each under the anomaly that has its fingerprint. Grouping counts; it never discards."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import IntegrityError
from django.db.models import F

from capsules import vault, webhooks
from capsules.vault import gate
from capsules.vault.lineage import batches
from capsules.vault.models import Sealed
from faultcap import seam
from investigations.anomalies import headings
from investigations.anomalies.arrivals import Arrival
from investigations.anomalies.contents import Details
from investigations.anomalies.models import Anomaly, Channel, Import, Occurrence, Rank, Status
from projects.models import AccessScope, Actor

MOST_SEARCHABLE_VALUES = 24
LONGEST_SEARCHABLE_VALUE = 80
NOT_SEARCHABLE = {"breadcrumbs", "contexts", "exception", "modules", "sdk", "threads", "timestamp", "_meta"}


@dataclass(frozen=True)
class Receipt:
    anomaly: UUID
    occurrence: UUID
    repeated: bool = False
    """The sender had delivered this very event before, so nothing was added."""


@dataclass
class Batch:
    """Reports that came together, and are stored in one transaction."""

    sender: Actor
    channel: Channel
    scope: AccessScope | None = None
    upload: Import | None = None

    def store(self, arrivals: Sequence[Arrival]) -> list[Receipt | None]:
        """None stands for a report about someone who was erased, which is turned away."""
        groups = {group: self._digest("fingerprint", group) for group in {arrival.group for arrival in arrivals}}
        keys = [
            (groups[arrival.group], self._digest("event", arrival.event_id.encode()) if arrival.event_id else None)
            for arrival in arrivals
        ]
        try:
            return self._store(arrivals, keys)
        except IntegrityError:
            # The same event came twice at once. The other delivery has now committed.
            return self._store(arrivals, keys)

    def _digest(self, purpose: str, content: bytes) -> str:
        # A restricted report never joins an anomaly that others can see.
        return vault.keyed_digest(self.sender.project, f"{purpose}/{self.scope.pk if self.scope else ''}", content)

    def _store(self, arrivals: Sequence[Arrival], keys: list[tuple[str, str | None]]) -> list[Receipt | None]:
        with gate.shared():
            known = _receipts_for({event for _, event in keys if event})
            firsts = {event: index for index, (_, event) in reversed(list(enumerate(keys)))}
            fresh = [i for i, (_, event) in enumerate(keys) if not event or (event not in known and firsts[event] == i)]
            contents = vault.seal_many(self.sender.project, [_draft(arrivals[index]) for index in fresh])
            admitted = {index: content for index, content in zip(fresh, contents, strict=True) if content}
            anomalies = self._anomalies([(keys[i][0], arrivals[i].details, content) for i, content in admitted.items()])
            rows = {
                index: self._occurrence(arrivals[index], content, anomalies[keys[index][0]], keys[index][1])
                for index, content in admitted.items()
            }
            Occurrence.objects.bulk_create(rows.values())
        receipts = {index: Receipt(row.anomaly_id, row.id) for index, row in rows.items()}
        known |= {row.event: Receipt(row.anomaly_id, row.id, repeated=True) for row in rows.values() if row.event}
        return [receipts.get(index) or known.get(event or "") for index, (_, event) in enumerate(keys)]

    def _occurrence(self, arrival: Arrival, content: Sealed, anomaly: UUID, event: str | None) -> Occurrence:
        return Occurrence(
            project_id=self.sender.project_id,
            scope=self.scope,
            anomaly_id=anomaly,
            content=content,
            recording=arrival.recording,
            upload=self.upload,
            sender=self.sender,
            channel=self.channel,
            event=event,
            completeness=completeness(arrival.details),
        )

    def _anomalies(self, admitted: list[tuple[str, Details, Sealed]]) -> dict[str, UUID]:
        """By fingerprint, with these occurrences counted."""
        counts = Counter(digest for digest, _, _ in admitted)
        found = _standing(counts)
        if len(found) < len(counts):
            with gate.in_turn(f"anomalies/{self.sender.project_id}"):
                found = _standing(counts)
        # In one order, or two batches could each wait for a row that the other holds.
        for digest, (anomaly_id, status) in sorted(found.items()):
            _seen_again(anomaly_id, status, counts[digest])
        firsts = {digest: (details, content) for digest, details, content in reversed(admitted) if digest not in found}
        made = self._open(firsts, counts) if firsts else []
        return {digest: row[0] for digest, row in found.items()} | {row.fingerprint: row.id for row in made}

    def _open(self, firsts: dict[str, tuple[Details, Sealed]], counts: Counter[str]) -> list[Anomaly]:
        project, now = self.sender.project, seam.now()
        contents = vault.seal_many(project, [headings.draft_of(*first) for first in firsts.values()])
        made = Anomaly.objects.bulk_create(
            Anomaly(
                project=project,
                scope=self.scope,
                content=content,
                fingerprint=digest,
                count=counts[digest],
                first_seen=now,
                last_seen=now,
            )
            for digest, content in zip(firsts, contents, strict=True)
        )
        for anomaly in made:
            webhooks.emit("anomaly.created", anomaly)
        return made


def _receipts_for(events: set[str]) -> dict[str, Receipt]:
    return {
        str(event): Receipt(anomaly, occurrence, repeated=True)
        for batch in batches(events)
        for event, anomaly, occurrence in Occurrence.objects.filter(event__in=batch).values_list(
            "event", "anomaly", "id"
        )
    }


def _standing(digests: Counter[str]) -> dict[str, tuple[UUID, str]]:
    """Digests are keyed by project, so they alone pick its rows."""
    return {
        digest: (anomaly_id, status)
        for batch in batches(digests)
        for digest, anomaly_id, status in Anomaly.objects.filter(fingerprint__in=batch).values_list(
            "fingerprint", "id", "status"
        )
    }


def _seen_again(anomaly_id: UUID, status: str, times: int) -> None:
    row, now = Anomaly.objects.filter(pk=anomaly_id), seam.now()
    row.update(count=F("count") + times, last_seen=now)
    if status == Status.RESOLVED and row.filter(status=status).update(
        status=Status.REGRESSED, rank=Rank.WAITING, status_changed_at=now, status_changed_by=None
    ):
        webhooks.emit("anomaly.regressed", row.get())


def completeness(details: Details) -> int:
    """Higher for an occurrence that is a better start for a reproduction."""
    if details.reproducer:
        return 4
    if details.coverage.requests:
        return 2 if details.coverage.gaps else 3
    return 0


def _draft(arrival: Arrival) -> vault.Draft:
    details = arrival.details
    values = islice(_short_values(details.payload), MOST_SEARCHABLE_VALUES)
    words = " ".join([details.title, *details.trace_refs, *values])
    return vault.Draft("occurrence", details, words=words, subjects=arrival.subjects, **arrival.lineage)


def _short_values(payload: Any) -> Iterator[str]:
    """The ids, tags and names by which someone might look for one occurrence, nearest the top first."""
    level = [payload]
    while level:
        below: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                below += [child for key, child in value.items() if key not in NOT_SEARCHABLE]
            elif isinstance(value, list):
                below += value[:MOST_SEARCHABLE_VALUES]
            elif type(value) is int or (isinstance(value, str) and 0 < len(value) <= LONGEST_SEARCHABLE_VALUE):
                yield str(value)
        level = below
