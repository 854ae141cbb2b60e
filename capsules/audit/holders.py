"""From a sealed object to the page of the row that holds it, whichever feature that belongs to."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from capsules.vault.models import sealed_fields
from projects.models import Actor, ProjectRow


def pages_of(ids: Sequence[UUID], actor: Actor) -> dict[UUID, str]:
    """By sealed id. What the actor may not see is left out."""
    pages: dict[UUID, str] = {}
    for field in sealed_fields():
        model: Any = field.model
        if issubclass(model, ProjectRow) and hasattr(model, "get_absolute_url"):
            rows: Any = model.objects.visible_to(actor).filter(**{f"{field.name}__in": ids}).select_related("project")
            pages |= {getattr(row, field.attname): row.get_absolute_url() for row in rows[: len(ids)]}
    return pages
