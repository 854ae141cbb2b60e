from typing import Any

from django.dispatch import receiver

from capsules import jobs, ledger, vault
from capsules.audit import services
from projects.models import Actor
from projects.pages import navigation
from projects.signals import access_changed

jobs.handler(services.JOB, queue="upkeep", cancel_role=None, yields_to_erasure=False)(services.work)
navigation.add_link("Ledger", "ledger", "Govern", order=10)


@receiver(access_changed)
def record_access(actor: Actor, action: str, subject: Any, **_: Any) -> None:
    if action in ("token.revoked", "member.removed", "dsn.replaced"):
        vault.log_removal(actor.project, "actor", str(subject.pk))
    elif action == "member.role_changed":
        vault.log_removal(actor.project, "role", f"{subject.pk} {subject.role}")
    facts: dict[str, Any] = {"role": str(subject.role)} if isinstance(subject, Actor) else {}
    ledger.record(actor.project, actor, action, subject.pk, **facts)
