"""A project's Sentry DSN. SDKs send its key to every host that an application calls, so it can only report."""

import re
from urllib.parse import urlsplit

from django.db import transaction
from django.http import HttpRequest

from faultcap import seam
from projects.actors.members import lock_project, remove
from projects.actors.tokens import digest
from projects.models import Actor, ActorQuerySet, Project, Role
from projects.signals import access_changed


def current_key(project: Project) -> Actor:
    """Made if the project has none. Its key is its id, which is no secret, so it can be shown again."""
    key_id = seam.new_id()
    new = {"id": key_id, "name": "DSN", "role": Role.REPORTER, "token_digest": digest(key_id.hex)}
    return project.actors.get_or_create(kind=Actor.Kind.DSN, removed_at=None, defaults=new)[0]


def address_of(key: Actor, origin: str) -> str:
    server = urlsplit(origin)
    return f"{server.scheme}://{key.id.hex}@{server.netloc}/{key.project.number}"


@transaction.atomic
def replace_key(*, actor: Actor) -> Actor:
    """The old key stops working at once, and no restore brings it back."""
    actor.require(Role.ADMIN)
    lock_project(actor.project)
    remove(current_key(actor.project).id, Actor.Kind.DSN, "dsn.replaced", actor=actor)
    return current_key(actor.project)


def note_use_as_key(sender: Actor) -> None:
    if not sender.has(Role.VIEWER) or sender.used_as_dsn_at:
        return
    with transaction.atomic():
        now = seam.now()
        if Actor.objects.filter(pk=sender.pk, used_as_dsn_at=None).update(used_as_dsn_at=now, updated_at=now):
            access_changed.send(Actor, actor=sender, action="token.used_as_dsn", subject=sender)


def exposed_tokens(actor: Actor) -> ActorQuerySet:
    """Those that can do more than report, were used in a DSN and still work."""
    actor.require(Role.ADMIN)
    return Actor.objects.active().filter(project=actor.project, used_as_dsn_at__isnull=False).order_by("name")


def keys_sent_with(request: HttpRequest) -> set[str]:
    in_header = re.findall(r"sentry_key=([^,\s]+)", request.headers.get("X-Sentry-Auth", ""))
    return {*in_header, *request.GET.getlist("sentry_key")}
