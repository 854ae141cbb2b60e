from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in
from django.db.models.signals import m2m_changed, post_save
from django.dispatch import receiver

from projects.access.signing_in import end_links
from projects.actors.dsn import current_key, exposed_tokens
from projects.models import AccessScope, Actor, Project, Role
from projects.pages import navigation
from projects.pages.slots import Fragment, fills
from projects.signals import access_changed

navigation.add_link("Overview", "overview", "Investigate", order=0)
navigation.add_link("Members", "members", "Settings", order=80)
navigation.add_link("Tokens", "tokens", "Settings", order=90, role=Role.ADMIN)


@fills("overview.notices")
def tokens_to_replace(actor: Actor, project: Project) -> Fragment | None:
    exposed = actor.has(Role.ADMIN) and exposed_tokens(actor)
    return Fragment("projects/access/exposed.html", {"exposed": exposed}) if exposed else None


@receiver(post_save, sender=Project)
def make_dsn(instance: Project, created: bool, raw: bool, **_: Any) -> None:
    """From the start, so that every snapshot of the project has it."""
    if created and not raw:
        current_key(instance)


@receiver(user_logged_in)
def end_links_at_sign_in(user: User, **_: Any) -> None:
    end_links(user.username)


@receiver(access_changed)
def end_links_of_member(subject: Any, **_: Any) -> None:
    _end_links_of({subject.pk})


@receiver(m2m_changed, sender=AccessScope.members.through)
def end_links_of_scope_members(action: str, instance: Any, reverse: bool, pk_set: set[UUID], **_: Any) -> None:
    if action == "post_add":
        _end_links_of({instance.pk} if reverse else pk_set)


def _end_links_of(actor_ids: set[UUID]) -> None:
    """A superuser's link comes only from the command line, and opens every project from the start."""
    members = Actor.objects.filter(pk__in=actor_ids, user__is_superuser=False)
    if usernames := list(members.values_list("user__username", flat=True)):
        end_links(*usernames)
