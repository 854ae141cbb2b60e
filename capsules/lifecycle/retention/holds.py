"""What keeps something past its period: a pin, or a live thing that needs it."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Max, QuerySet

from capsules.lifecycle.retention import policies
from capsules.lifecycle.retention.models import Pin
from capsules.runs.models import Capsule
from capsules.vault import lineage
from capsules.vault.models import Edge, Relation, Sealed, State
from faultcap import seam
from projects.models import Actor, Project

USABLE = (State.LIVE, State.SUPPRESSED)


def active_pins(project: Project) -> QuerySet[Pin]:
    return Pin.objects.filter(project=project, until__gt=seam.now(), content__state__in=(*USABLE, State.REVOKED))


def pins_for(actor: Actor) -> QuerySet[Pin]:
    visible = Capsule.objects.visible_to(actor).values("content")
    return active_pins(actor.project).filter(content__in=visible).select_related("owner", "reason")


def with_what_they_need(ids: Iterable[UUID]) -> set[UUID]:
    return lineage.reach(ids, up=[Relation.NEEDS, Relation.PART_OF])


def pinned(project: Project) -> set[UUID]:
    return with_what_they_need(active_pins(project).values_list("content", flat=True))


def needs_in(project: Project) -> QuerySet[Edge]:
    return Edge.objects.filter(
        relation=Relation.NEEDS, revoked_at=None, child__project=project, child__state__in=USABLE
    )


def expiry_of(sealed: Sealed) -> datetime | None:
    """The earliest that retention can take it, as things stand. None is never."""
    periods = policies.periods(policies.current(sealed.project))
    owners = lineage.reach([sealed.id], up=[Relation.PART_OF])
    holders = lineage.reach(owners, down=[Relation.NEEDS], states=USABLE)
    ends = []
    for batch in lineage.batches(holders):
        for kind, created_at in Sealed.objects.filter(id__in=batch, is_part=False).values_list("kind", "created_at"):
            if (days := periods.get(kind)) is None:
                return None
            ends.append(created_at + timedelta(days=days))
        ends.append(Pin.objects.filter(content__in=batch).aggregate(last=Max("until"))["last"])
    return max(filter(None, ends), default=None)
