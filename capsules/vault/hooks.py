"""Applies the erasure log before the store is used, and logs lost access so that no restore gives it back."""

from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from capsules import vault
from capsules.vault import lock
from projects.models import Actor
from projects.signals import store_opened


@receiver(connection_created)
def order_locks(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.alias != "default":
        return
    vars(connection)["commit"] = partial(lock.commit, connection)
    if connection.vendor == "postgresql" and lock.take_first not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, lock.take_first)


@receiver(store_opened)
def apply_log(**_: Any) -> None:
    vault.catch_up()


def remove_actor(project_id: UUID, actor_id: str, at: datetime) -> None:
    Actor.objects.filter(pk=actor_id, removed_at=None).update(removed_at=at, updated_at=at)


def replace_role(project_id: UUID, change: str, at: datetime) -> None:
    actor_id, role = change.split()
    Actor.objects.filter(pk=actor_id).exclude(role=role).update(role=role, updated_at=at)


vault.on_removal("actor", remove_actor)
vault.on_removal("role", replace_role)
