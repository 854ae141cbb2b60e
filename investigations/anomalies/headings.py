"""An anomaly's heading. It goes with the occurrence that gave it, so nothing of an erased report stays in a title."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import F, Q, QuerySet
from msgspec.structs import replace

from capsules import vault
from capsules.sanitizing.corrections import Corrections
from capsules.sanitizing.rules import sanitizer_for
from capsules.vault import lock
from capsules.vault.matching.subjects import fold
from capsules.vault.models import KEYED, Relation, Sealed, State
from capsules.vault.payloads.inserting import insert
from faultcap.errors import Refusal
from investigations.anomalies.contents import Details, Heading, Title
from investigations.anomalies.models import Anomaly, ErasedOccurrence, Occurrence
from projects.models import Project

LONGEST_TITLE = 300


def of_each(anomalies: Iterable[Anomaly]) -> list[tuple[Anomaly, Heading]]:
    """With the title that somebody typed, if there is one. An anomaly whose heading is gone is left out."""
    found = vault.with_contents(anomalies, Heading)
    edited = vault.unseal_ids((row.new_title_id for row, _ in found if row.new_title_id), Title)
    return [
        (row, replace(heading, title=edited[row.new_title_id].title) if row.new_title_id in edited else heading)
        for row, heading in found
    ]


def of(anomaly: Anomaly) -> Heading:
    found = of_each([anomaly])
    return found[0][1] if found else vault.unseal(anomaly.content, Heading)  # Which says why it is gone.


def typed(title: str, project: Project) -> Title:
    """On one line, and sanitized as a report's is."""
    title, sanitizer = " ".join(title.split()), sanitizer_for(project)
    if len(title) > LONGEST_TITLE:
        raise Refusal(f"A title has {LONGEST_TITLE} characters at most.", code="invalid_title")
    return Title(sanitizer.text(title), sanitizer.policy.label)


def retitle(anomaly: Anomaly, title: Title) -> None:
    """It may keep words of the reported title, so it is erased with that. It does not expire with it."""
    earlier, anomaly.new_title = anomaly.new_title, None
    if title.title:
        anomaly.new_title = vault.seal(
            anomaly.project, "anomaly_title", title, words=title.title, derived_from=[anomaly.content]
        )
        vault.inherit_subjects(anomaly.new_title, _occurrence_behind(anomaly.content))
    anomaly.save(update_fields=["new_title"])
    if earlier:
        vault.destroy(anomaly.project, [earlier])


def copied_to(copy: Sealed, anomaly: Anomaly) -> None:
    """What holds its title is erased with the report that gave it, even once that report has expired."""
    vault.link(copy, derived_from=[anomaly.content])
    vault.inherit_subjects(copy, [*_occurrence_behind(anomaly.content), *filter(None, [anomaly.new_title])])


def _occurrence_behind(heading: Sealed) -> QuerySet[Sealed]:
    return Sealed.objects.filter(id__in=heading.edges.filter(relation=Relation.PART_OF).values("parent"))


def titles_in_use(sealed_ids: list[UUID]) -> Iterable[UUID]:
    return Anomaly.objects.filter(new_title__in=sealed_ids, content__state="live").values_list("new_title", flat=True)


def label_digest(project: Project, name: str, text: str) -> str:
    """What a source or a release is filtered by."""
    return vault.keyed_digest(project, name, fold(text).strip()) if text else ""


def draft_of(details: Heading, occurrence: Sealed) -> vault.Draft:
    heading = Heading(title=details.title, source=details.source, fingerprint=details.fingerprint)
    words = " ".join([heading.title, heading.source, *heading.fingerprint])
    return vault.Draft("anomaly", heading, words=words, part_of=occurrence)


def renew(project: Project, **which: Any) -> None:
    """Give a heading to each anomaly that lost its own and still has occurrences. Call it before reading any.

    It locks their rows. So inside a transaction, `which` must pick only those that the transaction may lock.
    """
    for anomaly in Anomaly.objects.filter(project=project, lost_heading=True, **which):
        oldest = anomaly.reports().filter(content__state="live").select_related("content").order_by("created_at")
        for occurrence in oldest.filter(grouped_as=None)[:1] or oldest[:1]:
            try:
                draft = draft_of(
                    vault.unseal(occurrence.content, Details).corrected(Corrections(project)), occurrence.content
                )
                with lock.shared():
                    still_lost = Anomaly.objects.filter(pk=anomaly.pk, lost_heading=True)
                    if still_lost.select_for_update(no_key=True) and (content := vault.seal_many(project, [draft])[0]):
                        source = label_digest(project, "source", draft.value.source)
                        still_lost.update(content=content, source=source, lost_heading=False)
            except vault.Gone:
                continue  # A removal is under way. The next reader finds what it left.


def renew_own(anomaly: Anomaly) -> None:
    if anomaly.lost_heading:
        renew(anomaly.project, pk=anomaly.pk)
        anomaly.refresh_from_db()


def correct(project: Project, anomalies: QuerySet[Anomaly], corrections: Corrections) -> None:
    """Destroy each heading that the policy would now write differently, so that it is renewed."""
    for heading_id in list(anomalies.filter(project=project, content__state="live").values_list("content", flat=True)):
        heading = Sealed.objects.get(id=heading_id)
        for occurrence in _occurrence_behind(heading):
            with suppress(vault.Gone):
                now = draft_of(vault.unseal(occurrence, Details).corrected(corrections), occurrence)
                if now.value != vault.unseal(heading, Heading):
                    vault.destroy(project, [heading])
    renew(project, pk__in=anomalies)
    for anomaly in anomalies.filter(project=project, new_title__state="live"):
        with suppress(vault.Gone, vault.Suppressed):
            old = vault.unseal(anomaly.new_title, Title)
            payloads = [
                vault.unseal(row.content, Details).payload for row in anomaly.reports().order_by("created_at")[:1]
            ]
            if (title := corrections.title(old.title, payloads, old.policy)) != old.title:
                retitle(anomaly, Title(title, corrections.policy.label))


def on_headings_gone(sealed_ids: list[UUID]) -> None:
    Anomaly.objects.filter(Q(count__gt=0) | Q(merged_into__isnull=False), content__in=sealed_ids).update(
        lost_heading=True
    )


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
    for anomaly_id, count in Counter(row[0] for row in rows).items():
        row = Anomaly.objects.filter(pk=anomaly_id)
        if times := times_seen(anomaly_id):
            row.update(count=F("count") - count, **times)
        else:
            row.update(count=0, lost_heading=False)
    # A fingerprint goes with the last occurrence that had it, whatever else was merged in.
    staying = Occurrence.objects.filter(content__state__in=KEYED)
    for holder, own in set(going.values_list("anomaly", "grouped_as")):
        if not staying.filter(anomaly=holder, grouped_as=own).exists():
            Anomaly.objects.filter(pk=own or holder).update(fingerprint="")


def times_seen(anomaly_id: UUID) -> dict[str, datetime | None]:
    """Empty if it has no occurrence."""
    times = Occurrence.objects.filter(anomaly=anomaly_id, content__state__in=KEYED).values_list("created_at", flat=True)
    first = times.order_by("created_at").first()
    return {"first_seen": first, "last_seen": times.order_by("-created_at").first()} if first else {}
