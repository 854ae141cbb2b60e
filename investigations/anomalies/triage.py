"""Dismissing, resolving, reopening, renaming and merging anomalies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.dispatch import Signal

from capsules import ledger, vault
from capsules.sanitizing.rules import sanitizer_for
from capsules.vault import lock
from faultcap.errors import Refusal
from investigations.anomalies import finding, headings
from investigations.anomalies.models import Anomaly, Occurrence, Rank, Status
from investigations.anomalies.states import Move, Standing
from projects.errors import Conflict
from projects.models import Actor, Role

MOST_AT_ONCE = 500
renamed = Signal()
"""Sent with `anomaly`, `actor`, and its `title`."""


def locked(anomaly_id: UUID, actor: Actor) -> Standing:
    """As it is now. Other moves wait until the transaction ends."""
    actor.require(Role.ANALYST)
    Anomaly.objects.visible_to(actor).select_for_update(no_key=True).filter(pk=anomaly_id).first()
    return Standing(finding.anomaly(anomaly_id, actor=actor), actor)


@transaction.atomic
def dismiss(anomaly_id: UUID, reason: str, *, actor: Actor) -> Anomaly:
    """Later occurrences are still kept and counted, and it stays dismissed."""
    standing = locked(anomaly_id, actor)
    if not reason.strip():
        raise Refusal("Say why it is dismissed, so that the next person need not look again.", code="reason_required")
    standing.require(Move.DISMISS)
    sealed = vault.seal(actor.project, "dismissal", sanitizer_for(actor.project).text(reason.strip()))
    return _make(standing, Move.DISMISS, reason=sealed)


@transaction.atomic
def resolve(anomaly_id: UUID, *, actor: Actor) -> Anomaly:
    """Its next occurrence marks it as regressed."""
    return _make(locked(anomaly_id, actor), Move.RESOLVE)


@transaction.atomic
def reopen(anomaly_id: UUID, *, actor: Actor) -> Anomaly:
    """Undo a dismissal or a resolution."""
    return _make(locked(anomaly_id, actor), Move.REOPEN, reason=None)


@transaction.atomic
def rename(anomaly_id: UUID, title: str, *, actor: Actor) -> Anomaly:
    """An empty title brings back the reported one."""
    standing = locked(anomaly_id, actor)
    standing.require(Move.RENAME)
    anomaly = standing.anomaly
    headings.retitle(anomaly, headings.typed(title, actor.project))
    ledger.record(actor.project, actor, f"anomaly.{Move.RENAME}", anomaly.id)
    renamed.send(Anomaly, anomaly=anomaly, actor=actor, title=headings.of(anomaly).title)
    return anomaly


def merge(anomaly_ids: Sequence[UUID], *, into: UUID | None = None, actor: Actor) -> Anomaly:
    """All or none. Their occurrences, and later ones, join `into`: by default the one that is furthest along."""
    # Exclusive, so that no report is counted under an anomaly that has just given its occurrences away.
    with lock.exclusive():
        standings = {id: locked(id, actor) for id in [*([into] if into else []), *anomaly_ids]}
        if len(standings) < 2:
            raise Refusal("Select at least two anomalies to merge.", code="too_few")
        taker = standings.pop(into or max(standings.values(), key=_precedence).anomaly.id)
        taker.require(Move.RENAME)  # It changes as a renamed one does, and keeps its status.
        for standing in standings.values():
            standing.require(Move.MERGE)
            if standing.anomaly.scope_id != taker.anomaly.scope_id:
                raise Conflict(
                    "These anomalies are open to different people, so they cannot be one.", code="restricted"
                )
        for standing in standings.values():
            anomaly = standing.anomaly
            anomaly.occurrences.filter(grouped_as=None).update(grouped_as=anomaly)
            _hand_over(anomaly.occurrences.all(), anomaly, taker.anomaly)
            _make(standing, Move.MERGE, merged_into=taker.anomaly)
    return finding.anomaly(taker.anomaly.id, actor=actor)


def unmerge(anomaly_id: UUID, *, actor: Actor) -> Anomaly:
    """It takes back its status and its occurrences, those that came since too."""
    with lock.exclusive():
        standing = locked(anomaly_id, actor)
        standing.require(Move.UNMERGE)
        anomaly, holder = standing.anomaly, standing.anomaly.holder
        Standing(holder, actor).require(Move.RENAME)
        _hand_over(anomaly.reports(), holder, anomaly)
        anomaly.occurrences.filter(grouped_as=anomaly).update(grouped_as=None)
        return _make(standing, Move.UNMERGE, merged_into=None)


def _precedence(standing: Standing) -> tuple[bool, bool, int]:
    return standing.is_held, standing.anomaly.rank != Rank.CLOSED, standing.anomaly.count


def _hand_over(occurrences: QuerySet[Occurrence], giver: Anomaly, taker: Anomaly) -> None:
    moved = occurrences.update(anomaly=taker)
    for anomaly, change in ((giver, -moved), (taker, moved)):
        Anomaly.objects.filter(pk=anomaly.pk).update(count=F("count") + change, **headings.times_seen(anomaly.id))
    Anomaly.objects.filter(~Q(content__state="live"), pk=taker.pk, count__gt=0).update(lost_heading=True)


def _make(standing: Standing, move: Move, **changes: Any) -> Anomaly:
    standing.make(move, **changes)
    ledger.record(standing.actor.project, standing.actor, f"anomaly.{move}", standing.anomaly.id)
    return standing.anomaly


@dataclass
class Moved:
    done: list[UUID] = field(default_factory=list)
    refused: dict[UUID, Refusal] = field(default_factory=dict)


ON_EACH: dict[str, Callable[..., Anomaly]] = {
    "dismiss": dismiss,
    "resolve": resolve,
    "reopen": reopen,
    "unmerge": unmerge,
}


def move_each(action: str, anomaly_ids: Iterable[UUID], reason: str = "", *, actor: Actor) -> Moved:
    """One that is refused does not hold back the others."""
    moved, given = Moved(), [reason] if action == "dismiss" else []
    for anomaly_id in dict.fromkeys(anomaly_ids):
        try:
            ON_EACH[action](anomaly_id, *given, actor=actor)
            moved.done.append(anomaly_id)
        except Refusal as refusal:
            moved.refused[anomaly_id] = refusal
    return moved


def reason_for(anomaly: Anomaly) -> str:
    """Empty unless it is dismissed, and the reason has not expired or been erased."""
    if anomaly.status != Status.DISMISSED or not anomaly.reason or not anomaly.reason.is_live:
        return ""
    return vault.unseal(anomaly.reason, str)
