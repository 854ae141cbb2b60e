"""Narrowing the inbox by words, id, source and release.

Whole words are found through the vault's index. Parts of words are not in it: hashes of a title's fragments could be
put together again by how often each occurs. They are sought in the titles themselves, opened for this search alone.
"""

from contextlib import suppress
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from capsules import vault
from capsules.vault.matching.index import has_all, with_id
from investigations.anomalies import headings
from investigations.anomalies.contents import Details, Heading
from investigations.anomalies.models import Anomaly, Occurrence
from projects.models import Project

MOST_MATCHES = 1000
TITLES_OPENED = 1000
LABELLED_AT_ONCE = 2000


def by_words(rows: QuerySet[Anomaly], query: str, project: Project) -> QuerySet[Anomaly]:
    # Headings are searched on their own, so that a flood of one failure cannot push a rare one out of the matches.
    titled, edited, reported = (
        vault.search(project, kind, query, MOST_MATCHES) for kind in ("anomaly", "anomaly_title", "occurrence")
    )
    named = Anomaly.objects.filter(Q(content__in=titled) | Q(new_title__in=edited) | with_id(query), project=project)
    found = _holders(named) | set(Occurrence.objects.filter(content__in=reported).values_list("anomaly", flat=True))
    return rows.filter(id__in=found | _with_parts_of_words(rows, query, found))


def _with_parts_of_words(rows: QuerySet[Anomaly], query: str, known: set[UUID]) -> set[UUID]:
    first = rows.order_by("rank", "-last_seen", "-id").values_list("id", "content", "new_title")[:TITLES_OPENED]
    left = [row for row in first if row[0] not in known]
    opened = vault.unseal_ids((sealed for row in left for sealed in row[1:] if sealed), dict)
    return {
        anomaly_id
        for anomaly_id, heading, edited in left
        if heading in opened
        and has_all(query, opened[heading]["title"], opened[heading]["source"], opened.get(edited, {}).get("title", ""))
    }


def by_source(rows: QuerySet[Anomaly], source: str, project: Project) -> QuerySet[Anomaly]:
    digest = headings.label_digest(project, "source", source)
    merged = Anomaly.objects.filter(source=digest, merged_into__isnull=False)
    return rows.filter(Q(source=digest) | Q(id__in=_holders(merged)))


def by_release(rows: QuerySet[Anomaly], release: str, project: Project) -> QuerySet[Anomaly]:
    digest = headings.label_digest(project, "release", release)
    return rows.filter(Exists(Occurrence.objects.filter(release=digest, anomaly=OuterRef("pk"))))


def _holders(anomalies: QuerySet[Anomaly]) -> set[UUID]:
    """Each one's id or, if it is merged, that of the anomaly that has its occurrences."""
    found = dict(anomalies.values_list("id", "merged_into"))
    onward = {into for into in found.values() if into}
    own = {anomaly_id for anomaly_id, into in found.items() if not into}
    return own | _holders(Anomaly.objects.filter(id__in=onward)) if onward else own


def label_the_rest() -> None:
    """Upkeep: gives a source or a release to rows that have none, such as those of an upgraded store."""
    anomalies = Anomaly.objects.filter(source=None, content__state="live", content__held_back_by__isnull=True)
    occurrences = Occurrence.objects.filter(release=None, content__state="live", content__held_back_by__isnull=True)
    for rows, name, shape in ((anomalies, "source", Heading), (occurrences, "release", Details)):
        by_label: dict[tuple[Project, str], list[UUID]] = {}
        with suppress(vault.Gone):
            for row, content in vault.with_contents(
                rows.select_related("content", "project")[:LABELLED_AT_ONCE], shape
            ):
                by_label.setdefault((row.project, getattr(content, name)), []).append(row.pk)
        for (project, text), ids in by_label.items():
            rows.filter(pk__in=ids).update(**{name: headings.label_digest(project, name, text)})
