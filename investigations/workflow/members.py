"""Who may see an investigation."""

from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet

from capsules import vault
from investigations.workflow import history
from investigations.workflow.access import lock
from investigations.workflow.models import Entry, Investigation
from projects.errors import Conflict, NotFound
from projects.models import AccessScope, Actor, Project, Role

REMOVAL = "investigation_member"


def members_of(investigation: Investigation) -> QuerySet[Actor]:
    return Actor.objects.active().filter(scopes=investigation.scope).order_by("name")


def eligible(project: Project) -> QuerySet[Actor]:
    """A reporter reads nothing, and the operator reads everything already."""
    actors = Actor.objects.active().filter(project=project).order_by("name")
    return actors.exclude(Q(role=Role.REPORTER) | Q(kind=Actor.Kind.OPERATOR))


def candidates(investigation: Investigation) -> QuerySet[Actor]:
    return eligible(investigation.project).exclude(scopes=investigation.scope)


def find(project: Project, member_id: UUID) -> Actor:
    if member := eligible(project).filter(pk=member_id).first():
        return member
    raise NotFound("member or token")


@transaction.atomic
def add_member(investigation: Investigation, member_id: UUID, *, actor: Actor) -> Actor:
    lock(investigation, actor)
    member = find(actor.project, member_id)
    if investigation.scope and member not in members_of(investigation):
        investigation.scope.members.add(member)
        history.record(investigation, actor, "member_added", subject=member)
    return member


def remove_member(investigation: Investigation, member_id: UUID, *, actor: Actor) -> None:
    with transaction.atomic():
        lock(investigation, actor)
        members = list(members_of(investigation))
        member = next((member for member in members if member.id == member_id), None)
        if member is None:
            raise NotFound("member of this investigation")
        if not any(other.has(Role.ANALYST) for other in members if other != member):
            raise Conflict("Nobody would be left to work on it. Add another analyst first.", code="last_member")
        history.record(investigation, actor, "member_removed", subject=member)
        _take_out(investigation.scope_id, member.id)
    vault.log_removal(actor.project, REMOVAL, f"{investigation.scope_id}/{member.id}")


def successors(project: Project) -> QuerySet[Actor]:
    """Those who could work on an investigation."""
    return eligible(project).exclude(role=Role.VIEWER)


def abandoned(project: Project) -> QuerySet[Investigation]:
    """Those whose analysts have all left the project, expired or become viewers."""
    staffed = AccessScope.members.through.objects.filter(actor__in=successors(project)).values("accessscope")
    rows = Investigation.objects.filter(project=project, content__state="live", scope__isnull=False)
    return rows.exclude(scope__in=staffed).select_related("admitted_by")


@transaction.atomic
def hand_over(investigation_id: UUID, member_id: UUID, *, actor: Actor) -> Actor:
    """Only an abandoned one, so that an admin cannot quietly join any other."""
    actor.require(Role.ADMIN)
    waiting = abandoned(actor.project).filter(pk=investigation_id)
    Investigation.objects.filter(pk__in=waiting.values("pk")).update()  # Of two admins, the second finds it taken.
    investigation = waiting.first()
    if investigation is None or investigation.scope is None:
        raise NotFound("abandoned investigation")
    member = find(actor.project, member_id)
    if not member.has(Role.ANALYST):
        raise Conflict("A viewer cannot work on an investigation. Choose an analyst.", code="not_an_analyst")
    investigation.scope.members.add(member)
    history.record(investigation, actor, "handed_over", subject=member)
    return member


def remove_again(project_id: UUID, object_id: str, at: datetime) -> None:
    """So that restoring a snapshot does not let a removed member back in."""
    scope_id, member_id = map(UUID, object_id.split("/"))
    since = Entry.objects.filter(scope=scope_id, subject=member_id, created_at__gt=at)
    if not since.filter(action__in=["member_added", "handed_over"]).exists():
        _take_out(scope_id, member_id)


def _take_out(scope_id: UUID | None, member_id: UUID) -> None:
    AccessScope.members.through.objects.filter(accessscope=scope_id, actor=member_id).delete()
