"""Replays the erasure log before the store is used, and logs lost access so that no restore gives it back."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.dispatch import receiver

from capsules import ledger, vault
from projects.models import Actor
from projects.signals import access_changed, store_opened


@receiver(store_opened)
def replay_log(**_: Any) -> None:
    vault.catch_up()


@receiver(access_changed)
def record_access(actor: Actor, action: str, subject: Any, **_: Any) -> None:
    if action in ("token.revoked", "member.removed"):
        vault.log_removal(actor.project, "actor", str(subject.pk))
    elif action == "member.role_changed":
        vault.log_removal(actor.project, "role", f"{subject.pk} {subject.role}")
    facts: dict[str, Any] = {"role": str(subject.role)} if isinstance(subject, Actor) else {}
    ledger.record(actor.project, actor, action, subject.pk, **facts)


def remove_actor(project_id: UUID, actor_id: str, at: datetime) -> None:
    Actor.objects.filter(pk=actor_id, removed_at=None).update(removed_at=at, updated_at=at)


def replace_role(project_id: UUID, change: str, at: datetime) -> None:
    actor_id, role = change.split()
    Actor.objects.filter(pk=actor_id).exclude(role=role).update(role=role, updated_at=at)


vault.on_removal("actor", remove_actor)
vault.on_removal("role", replace_role)
