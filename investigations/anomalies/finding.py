"""Finding anomalies. No query here reads more rows as occurrences pile up."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from capsules import vault
from capsules.sanitizing.corrections import Corrections
from investigations.anomalies import headings, searching
from investigations.anomalies.contents import Captured, Details
from investigations.anomalies.models import RANKS, Anomaly, Import, Occurrence, Rank, Status
from projects.errors import NotFound
from projects.models import Actor, Project, Role

UNRESOLVED = "unresolved"
ORDERS = {
    "triage": ("rank", "-last_seen"),
    "last_seen": ("-last_seen",),
    "first_seen": ("-first_seen",),
    "count": ("-count",),
}


def anomalies(
    query: str = "", status: str = "", *, source: str = "", release: str = "", sort: str = "", actor: Actor
) -> QuerySet[Anomaly]:
    """`status` is one of them, `unresolved`, or empty for all."""
    actor.require(Role.VIEWER)
    headings.renew(actor.project)
    rows: QuerySet[Anomaly] = Anomaly.objects.visible_to(actor).filter(count__gt=0).select_related("content")
    rows = rows.prefetch_related("cuts__content", "merged__cuts__content")
    if status == UNRESOLVED:
        rows = rows.filter(rank__lt=Rank.CLOSED)
    elif status:
        rows = rows.filter(rank=RANKS[Status(status)], status=status)
    for narrow, text in ((searching.by_source, source), (searching.by_release, release), (searching.by_words, query)):
        if text.strip():
            rows = narrow(rows, text, actor.project)
    return rows.order_by(*ORDERS[sort]) if sort else rows


def anomaly(anomaly_id: UUID | str, *, actor: Actor) -> Anomaly:
    """Raises `Gone` once its last occurrence has gone. A reporter finds only those that it reported."""
    found = Anomaly.objects.select_related("content", "reason", "status_changed_by").get_for(actor, anomaly_id)
    headings.renew_own(found)
    if not actor.has(Role.VIEWER) and not found.reports().filter(sender=actor).exists():
        raise NotFound("anomaly")
    vault.require(found.content)
    return found


def occurrences(of: Anomaly) -> QuerySet[Occurrence]:
    return of.reports().filter(content__state="live").select_related("content", "sender").order_by("-created_at", "-id")


def notable(of: Anomaly) -> dict[str, Occurrence]:
    return {"oldest": _first(occurrences(of).reverse()), "latest": latest(of), "most_complete": most_complete(of)}


def latest(of: Anomaly) -> Occurrence:
    return _first(occurrences(of))


def most_complete(of: Anomaly) -> Occurrence:
    """The best start for a reproduction: one with a recipe, else a whole recording, else any, else the latest."""
    ranked = occurrences(of).filter(completeness__gt=0).order_by("-completeness", "-created_at")
    return ranked.first() or latest(of)


def _first(rows: QuerySet[Occurrence]) -> Occurrence:
    found = rows.first()
    if found is None:
        raise NotFound("occurrence")
    return found


def details_of(occurrence: Occurrence) -> Details:
    return vault.unseal(occurrence.content, Details).corrected(Corrections(occurrence.project))


def with_details(rows: Iterable[Occurrence], project: Project) -> list[tuple[Occurrence, Details]]:
    corrections = Corrections(project)
    return [(row, details.corrected(corrections)) for row, details in vault.with_contents(rows, Details)]


def captured_in(holder: Occurrence | Import) -> Captured | None:
    """Its sanitized recording, or None if it came without one. Raises `Gone` if that has gone."""
    return vault.unseal(holder.recording, Captured) if holder.recording else None


def attachments(anomaly: Anomaly, *, actor: Actor) -> QuerySet[Import]:
    rows = Import.objects.visible_to(actor).filter(anomaly__in=anomaly.family(), content__state="live")
    return rows.select_related("content", "sender").order_by("-created_at")
