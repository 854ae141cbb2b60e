from typing import Any

from django.http import HttpRequest

from projects.models import Role


def actor(request: HttpRequest) -> dict[str, Any]:
    """On a project's page: `actor`, `project`, and `is_analyst`, `is_approver` and `is_admin` for that role or more."""
    actor = getattr(request, "actor", None)
    if actor is None:
        return {}
    return {"actor": actor, "project": actor.project} | {f"is_{role}": actor.has(role) for role in Role}
