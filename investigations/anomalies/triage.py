"""Changing an anomaly's status."""

from typing import Any
from uuid import UUID

from django.db import transaction

from capsules import ledger, vault
from capsules.sanitizing.rules import sanitizer_for
from faultcap import seam
from faultcap.errors import Refusal
from investigations.anomalies import finding
from investigations.anomalies.models import RANKS, Anomaly, Status
from projects.errors import Conflict
from projects.models import Actor, Role

UNRESOLVED = (Status.UNTRIAGED, Status.REGRESSED, Status.INVESTIGATING)


@transaction.atomic
def dismiss(anomaly_id: UUID, reason: str, *, actor: Actor) -> Anomaly:
    """Later occurrences are still kept and counted, and it stays dismissed."""
    anomaly = _for_triage(anomaly_id, actor)
    if not reason.strip():
        raise Refusal("Say why it is dismissed, so that the next person need not look again.", code="reason_required")
    sealed = vault.seal(actor.project, "dismissal", sanitizer_for(actor.project).text(reason.strip()))
    changes = {"reason": sealed, "status_before_dismissal": anomaly.status}
    return _move(anomaly, UNRESOLVED, Status.DISMISSED, "dismissed", actor, **changes)


@transaction.atomic
def resolve(anomaly_id: UUID, *, actor: Actor) -> Anomaly:
    """Its next occurrence marks it as regressed."""
    return _move(_for_triage(anomaly_id, actor), UNRESOLVED, Status.RESOLVED, "resolved", actor)


@transaction.atomic
def reopen(anomaly_id: UUID, *, actor: Actor) -> Anomaly:
    """Undo a dismissal or a resolution."""
    anomaly = _for_triage(anomaly_id, actor)
    status = Status(anomaly.status_before_dismissal) if anomaly.status == Status.DISMISSED else Status.UNTRIAGED
    return _move(anomaly, (Status.DISMISSED, Status.RESOLVED), status, "reopened", actor, reason=None)


def set_status(anomaly: Anomaly, status: Status, *, actor: Actor, **changes: Any) -> None:
    """For an investigation, which checks rights and writes in the ledger itself."""
    Anomaly.objects.filter(pk=anomaly.pk).update(
        status=status, rank=RANKS[status], status_changed_at=seam.now(), status_changed_by=actor, **changes
    )
    anomaly.refresh_from_db()


def _for_triage(anomaly_id: UUID, actor: Actor) -> Anomaly:
    actor.require(Role.ANALYST)
    return finding.anomaly(anomaly_id, actor=actor)


def _move(
    anomaly: Anomaly, allowed: tuple[Status, ...], to: Status, verb: str, actor: Actor, **changes: Any
) -> Anomaly:
    if anomaly.status not in allowed:
        raise Conflict(f"This anomaly is {anomaly.status}, so it cannot be {verb}.", code="wrong_status")
    set_status(anomaly, to, actor=actor, **changes)
    ledger.record(actor.project, actor, f"anomaly.{verb}", anomaly.id)
    return anomaly


def reason_for(anomaly: Anomaly) -> str:
    """Empty unless it is dismissed, and the reason has not expired or been erased."""
    if anomaly.status != Status.DISMISSED or not anomaly.reason or not anomaly.reason.is_live:
        return ""
    return vault.unseal(anomaly.reason, str)
