from datetime import datetime, timedelta
from uuid import UUID

from capsules import ledger, vault
from capsules.lifecycle.retention import holds, policies
from capsules.lifecycle.retention.models import Pin
from capsules.runs.models import Capsule
from capsules.vault import lock
from capsules.vault.models import Sealed, State
from faultcap import seam
from faultcap.errors import Refusal
from projects.errors import Conflict, NotFound
from projects.models import Actor, Role


def pin(capsule: Capsule, reason: str, until: datetime, *, actor: Actor) -> Pin:
    """Keep a capsule, and what it needs, from expiring. Pinning it again replaces the actor's own pin."""
    actor.require(Role.ANALYST)
    longest = policies.current(actor.project).longest_pin_days
    if not seam.now() < until <= seam.now() + timedelta(days=longest):
        raise Refusal(
            f"A pin must end in the future, and within {longest} days in this project.", code="invalid_pin_end"
        )
    with lock.in_turn(f"pins/{capsule.id}"):
        sealed_reason = vault.seal(actor.project, "pin_reason", reason, part_of=capsule.content)
        holds.active_pins(actor.project).filter(content=capsule.content, owner=actor).update(until=seam.now())
        made = Pin.objects.create(
            project=actor.project, content=capsule.content, reason=sealed_reason, owner=actor, until=until
        )
        ledger.record(actor.project, actor, "capsule.pinned", capsule.id, sealed_reason, until=until)
    return made


def unpin(capsule: Capsule, *, actor: Actor) -> None:
    """End the actor's own pin. An admin ends everyone's."""
    actor.require(Role.ANALYST)
    pins = holds.active_pins(actor.project).filter(content=capsule.content)
    with lock.shared():
        if not (pins if actor.has(Role.ADMIN) else pins.filter(owner=actor)).update(until=seam.now()):
            raise Conflict("This capsule has no pin that you can end. An admin can end anyone's.", code="not_pinned")
        ledger.record(actor.project, actor, "capsule.unpinned", capsule.id)


def revoke(capsule: Capsule, *, actor: Actor) -> None:
    actor.require(Role.APPROVER)
    if capsule.content.state != State.SUPPRESSED:
        vault.require(capsule.content)
    vault.revoke(actor.project, [capsule.content])
    _record(capsule, "capsule.revoked", actor)


def suppress(capsule: Capsule, *, actor: Actor) -> None:
    actor.require(Role.APPROVER)
    vault.require(capsule.content)
    vault.suppress(actor.project, [capsule.content])
    _record(capsule, "capsule.suppressed", actor)


def lift(capsule: Capsule, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    if capsule.content.state != State.SUPPRESSED:
        vault.require(capsule.content)
        raise Conflict("This capsule is not suppressed.", code="not_suppressed")
    vault.lift(actor.project, [capsule.content])
    _record(capsule, "capsule.suppression_lifted", actor)


def reference_of(capsule: Capsule, target_id: UUID) -> vault.Reference:
    vault.require(capsule.content)
    for reference in vault.references(capsule.content):
        if reference.target_id == target_id:
            return reference
    raise NotFound("reference")


def revoke_reference(capsule: Capsule, target_id: UUID, *, actor: Actor, everywhere: bool = False) -> None:
    """Cut one capsule's reference, or with `everywhere` revoke the thing itself, for all that refer to it."""
    actor.require(Role.ADMIN if everywhere else Role.APPROVER)
    reference_of(capsule, target_id)
    vault.revoke_reference(capsule.content, target_id)
    if everywhere:
        vault.revoke(actor.project, Sealed.objects.filter(id=target_id))
    ledger.record(actor.project, actor, "reference.revoked", capsule.id, target=target_id, everywhere=everywhere)


def _record(capsule: Capsule, action: str, actor: Actor) -> None:
    capsule.save(update_fields=["updated_at"])
    capsule.content.refresh_from_db()
    ledger.record(actor.project, actor, action, capsule.id, capsule.content)
