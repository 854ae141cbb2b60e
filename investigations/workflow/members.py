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


def remove_again(project_id: UUID, object_id: str, at: datetime) -> None:
    """So that restoring a snapshot does not let a removed member back in."""
    scope_id, member_id = map(UUID, object_id.split("/"))
    if not Entry.objects.filter(scope=scope_id, action="member_added", subject=member_id, created_at__gt=at).exists():
        _take_out(scope_id, member_id)


def _take_out(scope_id: UUID | None, member_id: UUID) -> None:
    AccessScope.members.through.objects.filter(accessscope=scope_id, actor=member_id).delete()
