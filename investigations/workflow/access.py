"""Opening an investigation, and locking it for a change."""

from typing import Any, TypeVar
from uuid import UUID

from django.db import transaction
from django.db.models import Max, QuerySet

from capsules import vault
from investigations.workflow.models import Investigation, Part
from projects.errors import NotFound
from projects.models import Actor, Role

P = TypeVar("P", bound=Part)


def open_investigation(investigation_id: UUID, actor: Actor) -> Investigation:
    investigation = Investigation.objects.get_for(actor, investigation_id)
    vault.require(investigation.content)
    return investigation


def lock(investigation: Investigation, actor: Actor, role: Role = Role.ANALYST) -> None:
    """Check the actor's rights, and keep other changes out until the transaction ends."""
    open_investigation(investigation.id, actor)
    actor.require(role)
    Investigation.objects.filter(pk=investigation.pk).update()
    investigation.refresh_from_db()


@transaction.atomic
def add_part(model: type[P], investigation: Investigation, **values: Any) -> P:
    Investigation.objects.select_for_update(no_key=True).get(pk=investigation.pk)  # Or two could take one number.
    last = model.objects.filter(investigation=investigation).aggregate(last=Max("number"))["last"] or 0
    scoped = {"project": investigation.project, "scope": investigation.scope, "investigation": investigation}
    return model.objects.create(**scoped, number=last + 1, **values)


def numbered(rows: QuerySet[P], number: int) -> P:
    if number < 2**31 and (row := rows.filter(number=number).first()):
        return row
    raise NotFound(str(rows.model._meta.verbose_name))
