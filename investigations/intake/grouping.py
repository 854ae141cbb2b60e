"""Storing occurrences, each under the anomaly that has its fingerprint. Grouping counts; it never discards."""

import hmac
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.db import IntegrityError, connection

from capsules import vault, webhooks
from capsules.vault import lock
from capsules.vault.lineage import batches
from capsules.vault.models import Sealed
from capsules.vault.payloads.inserting import insert
from faultcap import seam
from investigations.anomalies import headings, states
from investigations.anomalies.contents import Details
from investigations.anomalies.models import Anomaly, Channel, Import, Occurrence, Status
from investigations.intake.arrivals import Arrival
from investigations.intake.regrouping import carry_over
from projects.models import AccessScope, Actor

MOST_SEARCHABLE_VALUES = 24
LONGEST_SEARCHABLE_VALUE = 80
NOT_SEARCHABLE = {"breadcrumbs", "contexts", "exception", "modules", "sdk", "threads", "timestamp", "_meta"}


@dataclass(frozen=True)
class Receipt:
    anomaly: UUID
    occurrence: UUID


class Place(NamedTuple):
    """Where the reports with one fingerprint go."""

    anomaly: UUID
    status: str
    grouped_as: UUID | None = None
    """The anomaly that has the fingerprint, if it is merged."""


@dataclass
class Batch:
    """Reports that came together, and are stored in one transaction."""

    sender: Actor
    channel: Channel
    scope: AccessScope | None = None
    upload: Import | None = None
    _releases: dict[str, str] = field(default_factory=dict)

    def store(self, arrivals: Sequence[Arrival]) -> list[Receipt | None]:
        """None stands for a report about someone who was erased, which is refused."""
        # A restricted report never joins an anomaly that others can see.
        key = vault.keyed_digest(self.sender.project, "grouping", str(self.scope.pk if self.scope else "")).encode()
        keys = [
            (_digest(key, each.group), _digest(key, each.event_id.encode()) if each.event_id else None)
            for each in arrivals
        ]
        finer = {digest: each for (digest, _), each in zip(keys, arrivals, strict=True) if each.former_group}
        for digest in sorted(finer.keys() - _standing(finer)):
            former = _digest(key, finer[digest].former_group or b"")
            carry_over(self.sender.project, former, digest, finer[digest].details)
        drafts = [_draft(arrival) for arrival in arrivals]
        for release in {arrival.details.release for arrival in arrivals}:
            self._releases[release] = headings.label_digest(self.sender.project, "release", release)
        try:
            return self._store(arrivals, drafts, keys)
        except IntegrityError:
            # The same event came twice at once. The other delivery has now committed.
            return self._store(arrivals, drafts, keys)

    def _store(
        self, arrivals: Sequence[Arrival], drafts: list[vault.Draft], keys: list[tuple[str, str | None]]
    ) -> list[Receipt | None]:
        with lock.queued():
            known = _receipts_for({event for _, event in keys if event})
            firsts = {event: index for index, (_, event) in reversed(list(enumerate(keys)))}
            fresh = [i for i, (_, event) in enumerate(keys) if not event or (event not in known and firsts[event] == i)]
            contents = vault.seal_many(self.sender.project, [drafts[index] for index in fresh])
            admitted = {index: content for index, content in zip(fresh, contents, strict=True) if content}
            anomalies = self._anomalies([(keys[i][0], arrivals[i].details, content) for i, content in admitted.items()])
            rows = {
                index: self._occurrence(arrivals[index], content, anomalies[keys[index][0]], keys[index][1])
                for index, content in admitted.items()
            }
            insert(list(rows.values()))
        receipts = {index: Receipt(row.anomaly_id, row.id) for index, row in rows.items()}
        known |= {row.event: Receipt(row.anomaly_id, row.id) for row in rows.values() if row.event}
        return [receipts.get(index) or known.get(event or "") for index, (_, event) in enumerate(keys)]

    def _occurrence(self, arrival: Arrival, content: Sealed, place: Place, event: str | None) -> Occurrence:
        return Occurrence(
            project_id=self.sender.project_id,
            scope=self.scope,
            anomaly_id=place.anomaly,
            grouped_as_id=place.grouped_as,
            release=self._releases[arrival.details.release],
            content=content,
            recording=arrival.recording,
            upload=self.upload,
            sender=self.sender,
            channel=self.channel,
            event=event,
            completeness=completeness(arrival.details),
        )

    def _anomalies(self, admitted: list[tuple[str, Details, Sealed]]) -> dict[str, Place]:
        """By fingerprint, with these occurrences counted."""
        counts = Counter(digest for digest, _, _ in admitted)
        found = _standing(counts)
        if len(found) < len(counts):
            with lock.in_turn(f"anomalies/{self.sender.project_id}"):
                found = _standing(counts)
        # In one order, or two batches could each wait for a row that the other holds.
        for digest, place in sorted(found.items(), key=lambda item: item[1].anomaly):
            _seen_again(place, counts[digest])
        firsts = {digest: (details, content) for digest, details, content in reversed(admitted) if digest not in found}
        made = self._open(firsts, counts) if firsts else []
        return found | {row.fingerprint: Place(row.id, row.status) for row in made}

    def _open(self, firsts: dict[str, tuple[Details, Sealed]], counts: Counter[str]) -> list[Anomaly]:
        project, now = self.sender.project, seam.now()
        contents = vault.seal_many(project, [headings.draft_of(*first) for first in firsts.values()])
        made = Anomaly.objects.bulk_create(
            Anomaly(
                project=project,
                scope=self.scope,
                content=content,
                fingerprint=digest,
                source=headings.label_digest(project, "source", firsts[digest][0].source),
                count=counts[digest],
                first_seen=now,
                last_seen=now,
            )
            for digest, content in zip(firsts, contents, strict=True)
        )
        for anomaly in made:
            webhooks.emit("anomaly.created", anomaly)
        return made


def _digest(key: bytes, content: bytes) -> str:
    return hmac.digest(key, content, "sha256").hex()


def _receipts_for(events: set[str]) -> dict[str, Receipt]:
    rows = _select("SELECT event, anomaly_id, id FROM investigations_occurrence WHERE event", events)
    return {event: Receipt(UUID(str(anomaly)), UUID(str(id))) for event, anomaly, id in rows}


def _standing(digests: Iterable[str]) -> dict[str, Place]:
    """Digests are keyed by project, so they alone pick its rows."""
    rows = _select("SELECT fingerprint, id, status FROM investigations_anomaly WHERE fingerprint", digests)
    found = {digest: Place(UUID(str(id)), status) for digest, id, status in rows}
    for digest, own in found.items():
        if own.status == Status.MERGED:
            holder = Anomaly.objects.get(pk=own.anomaly).holder
            found[digest] = Place(holder.id, holder.status, own.anomaly)
    return found


def _select(start: str, among: Iterable[str]) -> Iterator[tuple[Any, ...]]:
    # Plain SQL here and in `_seen_again`: every report runs these while it holds SQLite's one write lock,
    # and building such a query takes ten times as long as running it.
    with connection.cursor() as cursor:
        for batch in batches(among):
            cursor.execute(f"{start} IN ({', '.join(['%s'] * len(batch))})", batch)
            yield from cursor.fetchall()


def _seen_again(place: Place, times: int) -> None:
    now = seam.now()
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE investigations_anomaly SET count = count + %s, last_seen = %s, updated_at = %s WHERE id = %s",
            [times, *[connection.ops.adapt_datetimefield_value(now)] * 2, place.anomaly.hex],
        )
    if place.status == Status.RESOLVED and states.regress(row := Anomaly.objects.filter(pk=place.anomaly)):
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
    return vault.Draft(
        "occurrence", msgspec.json.encode(details), words=words, subjects=arrival.subjects, **arrival.lineage
    )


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
