"""Projects and their members."""

import re
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from faultcap import seam
from faultcap.errors import Refusal
from projects.errors import Conflict, NotFound
from projects.models import AccessScope, Actor, ActorQuerySet, Project, Role
from projects.signals import access_changed

OWNER = "owner"
"""The account of whoever has the host's command line. Like any superuser, it is an admin of every project."""


def ensure_project(slug: str) -> Project:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}", slug):
        raise Refusal("A project's name is up to 50 letters, digits, - and _, such as shop.", code="invalid_name")
    return Project.objects.get_or_create(slug=slug)[0]


def create_project(slug: str) -> Project:
    if taken := Project.objects.filter(slug__iexact=slug).first():
        raise Conflict(f"There is a project named {taken} already. Choose another name.", code="name_taken")
    return ensure_project(slug)


def plain_name(name: str) -> str:
    return User.normalize_username(name.strip()).lower()


def ensure_user(name: str) -> User:
    """A new user has no password, and signs in by a link or through the company's provider."""
    name = plain_name(name)
    if user := User.objects.filter(username=name).first():
        return user
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError:
        raise Refusal("A user name is an email address, or letters, digits and . + - _", code="invalid_name") from None
    return User.objects.create_user(name, is_superuser=name == OWNER)


@transaction.atomic
def set_member(name: str, role: Role, *, actor: Actor) -> Actor:
    """Add a member, or change the role of one."""
    actor.require(Role.ADMIN)
    return _set_member(ensure_user(name), role, actor)


@transaction.atomic
def _set_member(user: User, role: Role, actor: Actor) -> Actor:
    lock_project(actor.project)
    member, added = Actor.objects.active().get_or_create(
        project=actor.project,
        user=user,
        defaults={"kind": Actor.Kind.MEMBER, "name": user.username, "role": role, "changed_by": actor},
    )
    if added:
        access_changed.send(Actor, actor=actor, action="member.added", subject=member)
    elif member.role != role:
        _keep_an_admin(member, actor)
        member.role, member.changed_by, member.updated_at = role, actor, seam.now()
        member.save()
        access_changed.send(Actor, actor=actor, action="member.role_changed", subject=member)
    return member


def join_every_project(superuser: User) -> None:
    for project in Project.objects.exclude(actors__in=superuser.actors.filter(removed_at=None)):
        _set_member(superuser, Role.ADMIN, project.operator())


def members_of(actor: Actor) -> ActorQuerySet:
    members = Actor.objects.active().filter(project=actor.project, kind=Actor.Kind.MEMBER)
    return members.select_related("changed_by", "user")


def remove_member(member_id: UUID, *, actor: Actor) -> Actor:
    return remove(member_id, Actor.Kind.MEMBER, "member.removed", actor=actor)


@transaction.atomic
def remove(subject_id: UUID, kind: Actor.Kind, action: str, *, actor: Actor) -> Actor:
    actor.require(Role.ADMIN)
    lock_project(actor.project)
    subject = actor.project.actors.filter(pk=subject_id, kind=kind).first()
    if subject is None:
        raise NotFound(kind)
    if subject.is_superuser:
        detail = f"{subject} runs this store, and so is a member of every project. It cannot be removed from one."
        raise Conflict(detail, code="store_owner")
    if subject.removed_at is None:
        _keep_an_admin(subject, actor)
        subject.removed_at = subject.updated_at = seam.now()
        subject.changed_by = actor
        subject.save()
        access_changed.send(Actor, actor=actor, action=action, subject=subject)
    return subject


def restrict_to(*members: Actor) -> AccessScope:
    scope = AccessScope.objects.create(project=members[0].project)
    scope.members.set(members)
    return scope


def lock_project(project: Project) -> None:
    """Changes to a project's settings come one at a time: two admins cannot each remove the other."""
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)


def _keep_an_admin(leaving: Actor, actor: Actor) -> None:
    if actor.kind == Actor.Kind.OPERATOR or (leaving.kind, leaving.role) != (Actor.Kind.MEMBER, Role.ADMIN):
        return
    admins = leaving.project.actors.filter(kind=Actor.Kind.MEMBER, role=Role.ADMIN, removed_at=None)
    if not admins.exclude(pk=leaving.pk).exists():
        raise Conflict("This is the project's only admin. Make another member an admin first.", code="last_admin")
