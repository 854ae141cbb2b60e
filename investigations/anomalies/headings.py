"""An anomaly's heading. It goes with the occurrence that gave it, so nothing of an erased report stays in a title."""

from collections import Counter
from contextlib import suppress
from uuid import UUID

from django.db.models import F, QuerySet

from capsules import vault
from capsules.sanitizing.corrections import Corrections
from capsules.vault import lock
from capsules.vault.models import KEYED, Relation, Sealed, State
from capsules.vault.payloads.inserting import insert
from investigations.anomalies.contents import Details, Heading
from investigations.anomalies.models import Anomaly, ErasedOccurrence, Occurrence
from projects.models import Project


def draft_of(details: Heading, occurrence: Sealed) -> vault.Draft:
    heading = Heading(title=details.title, source=details.source, fingerprint=details.fingerprint)
    words = " ".join([heading.title, heading.source, *heading.fingerprint])
    return vault.Draft("anomaly", heading, words=words, part_of=occurrence)


def renew(project: Project) -> None:
    """Give a heading to each anomaly that lost its own and still has occurrences. Call it before reading any."""
    for anomaly in Anomaly.objects.filter(project=project, lost_heading=True):
        oldest = anomaly.occurrences.filter(content__state="live").select_related("content").order_by("created_at")
        for occurrence in oldest[:1]:
            try:
                draft = draft_of(
                    vault.unseal(occurrence.content, Details).corrected(Corrections(project)), occurrence.content
                )
                with lock.in_turn(f"heading/{anomaly.id}"):
                    still_lost = Anomaly.objects.filter(pk=anomaly.pk, lost_heading=True)
                    if still_lost.exists() and (content := vault.seal_many(project, [draft])[0]):
                        still_lost.update(content=content, lost_heading=False)
            except vault.Gone:
                continue  # A removal is under way. The next reader finds what it left.


def correct(project: Project, anomalies: QuerySet[Anomaly], corrections: Corrections) -> None:
    """Destroy each heading that the policy would now write differently, so that it is renewed."""
    for heading_id in list(anomalies.filter(project=project, content__state="live").values_list("content", flat=True)):
        heading = Sealed.objects.get(id=heading_id)
        for occurrence in Sealed.objects.filter(
            id__in=heading.edges.filter(relation=Relation.PART_OF).values("parent")
        ):
            with suppress(vault.Gone):
                now = draft_of(vault.unseal(occurrence, Details).corrected(corrections), occurrence)
                if now.value != vault.unseal(heading, Heading):
                    vault.destroy(project, [heading])
    renew(project)


def on_headings_gone(sealed_ids: list[UUID]) -> None:
    Anomaly.objects.filter(content__in=sealed_ids, count__gt=0).update(lost_heading=True)


def on_occurrences_destroyed(sealed_ids: list[UUID]) -> None:
    going = Occurrence.objects.filter(content__in=sealed_ids)
    rows = list(going.values_list("anomaly", "content__state", "id", "project", "scope", "content__changed_at"))
    insert(
        [
            ErasedOccurrence(id=row_id, project_id=project, scope_id=scope, erased_at=at)
            for _, state, row_id, project, scope, at in rows
            if state == State.ERASED and at
        ]
    )
    lost = Counter(row[0] for row in rows)
    for anomaly_id, count in lost.items():
        staying = Occurrence.objects.filter(anomaly=anomaly_id, content__state__in=KEYED)
        times = staying.values_list("created_at", flat=True)
        row = Anomaly.objects.filter(pk=anomaly_id)
        if first := times.order_by("created_at").first():
            row.update(count=F("count") - count, first_seen=first, last_seen=times.order_by("-created_at").first())
        else:
            row.update(count=0, fingerprint="", lost_heading=False)
