"""Bearer tokens. Only a digest is stored, so a token is shown once."""

import copy
import functools
import hashlib
import re
import secrets
from datetime import timedelta
from uuid import UUID

from django.db import connection, transaction

from faultcap import seam
from faultcap.errors import Refusal
from projects.actors.members import lock_project, remove
from projects.errors import Conflict
from projects.models import Actor, ActorQuerySet, Role
from projects.signals import access_changed

TOKEN_PREFIX = "fcap_"
# A label is kept in the clear, so it has no room for an address or a sentence.
LABEL = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$"
MOST_DAYS = 3650


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_hex(32)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def create_token(
    role: Role, *, name: str = "", days: int | None = None, token_id: UUID | None = None, actor: Actor
) -> tuple[Actor, str]:
    """Of the calls that give one `token_id`, only the first makes a token."""
    actor.require(Role.ADMIN)
    lock_project(actor.project)
    if token_id and Actor.objects.filter(pk=token_id).exists():
        detail = f"This form has made its token already: {str(token_id)[:8]}. If you did not copy it, revoke it."
        raise Conflict(detail, code="already_made")
    if name and not re.fullmatch(LABEL, name):
        raise Refusal("A token's name is up to 40 letters, digits, - and _, such as ci-gate.", code="invalid_name")
    if days is not None and not 1 <= days <= MOST_DAYS:
        raise Refusal(f"A token lasts from 1 to {MOST_DAYS} days, or has no end.", code="invalid_expiry")
    secret = new_secret(TOKEN_PREFIX)
    token = Actor.objects.create(
        id=token_id or seam.new_id(),
        project=actor.project,
        kind=Actor.Kind.TOKEN,
        name=name or str(role),
        role=role,
        token_digest=digest(secret),
        expires_at=seam.now() + timedelta(days=days) if days else None,
        changed_by=actor,
    )
    access_changed.send(Actor, actor=actor, action="token.created", subject=token)
    return token, secret


def tokens_of(actor: Actor) -> ActorQuerySet:
    actor.require(Role.ADMIN)
    return Actor.objects.filter(project=actor.project, kind=Actor.Kind.TOKEN).select_related("changed_by")


def revoke_token(token_id: UUID, *, actor: Actor) -> Actor:
    return remove(token_id, Actor.Kind.TOKEN, "token.revoked", actor=actor)


def actor_for_token(secret: str, *, or_dsn_key: bool = False) -> Actor | None:
    # Every request comes through here, and building this query in the ORM costs several times running it.
    with connection.cursor() as cursor:
        cursor.execute("SELECT id, projects_actor.* FROM projects_actor WHERE token_digest = %s", [digest(secret)])
        row = cursor.fetchone()
    token = copy.copy(_token(*row)) if row else None
    return token if token and token.is_active and (or_dsn_key or token.kind == Actor.Kind.TOKEN) else None


@functools.lru_cache(maxsize=1024)
def _token(token_id: UUID | str, *columns: object) -> Actor:
    """Read again as soon as any of its columns changes. A project's row never does."""
    return Actor.objects.select_related("project").get(pk=token_id)
