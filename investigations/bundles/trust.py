"""Whose signature on a bundle counts."""

import re
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from capsules import ledger, vault
from faultcap.errors import Refusal
from investigations.bundles.archive import KEY
from investigations.bundles.models import TrustedKey
from projects.errors import NotFound
from projects.models import Actor, Project, Role

REMOVAL = "trusted_key"


def trusted_keys(project: Project) -> QuerySet[TrustedKey]:
    return TrustedKey.objects.filter(project=project, removed_at=None)


def is_trusted(key: str, project: Project) -> bool:
    return key == vault.public_key() or trusted_keys(project).filter(key=key).exists()


@transaction.atomic
def add(key: str, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    if not re.fullmatch(KEY, key):
        raise Refusal("That is not a signing key. `faultcap trust list` on the other store shows its own.")
    if not is_trusted(key, actor.project):
        row = TrustedKey.objects.create(project=actor.project, key=key)
        ledger.record(actor.project, actor, "key.trusted", row.id)


def remove(key: str, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    row = trusted_keys(actor.project).filter(key=key).first()
    if row is None:
        raise NotFound("trusted key")
    vault.log_removal(actor.project, REMOVAL, str(row.id))  # Logged, so that no restore brings the trust back.
    ledger.record(actor.project, actor, "key.distrusted", row.id)


def mark_removed(project_id: UUID, row_id: str, at: datetime) -> None:
    TrustedKey.objects.filter(pk=row_id, removed_at=None).update(removed_at=at)
