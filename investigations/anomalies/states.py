"""The states of an anomaly, and every move between them. Pages, the API and the admin all ask here.

An anomaly is held while it has an investigation that can still be read. Only that one's members may then move it.
"""

from enum import StrEnum
from typing import Any

from django.db.models import QuerySet

from faultcap import seam
from investigations.anomalies.models import RANKS, Anomaly, Status
from projects.errors import Conflict
from projects.models import Actor, Role


class Move(StrEnum):
    """Each value is its word in the ledger."""

    ADMIT = "admitted"
    DISMISS = "dismissed"
    RESOLVE = "resolved"
    REOPEN = "reopened"
    MERGE = "merged"
    UNMERGE = "unmerged"
    RENAME = "renamed"


OPEN = (Status.UNTRIAGED, Status.REGRESSED, Status.INVESTIGATING)
CLOSED = (Status.RESOLVED, Status.DISMISSED)
MOVES: dict[Move, tuple[tuple[Status, ...], Status | None]] = {
    Move.ADMIT: (OPEN, Status.INVESTIGATING),
    Move.DISMISS: (OPEN, Status.DISMISSED),
    Move.RESOLVE: (OPEN, Status.RESOLVED),
    Move.REOPEN: (CLOSED, None),
    Move.MERGE: ((*OPEN, *CLOSED), Status.MERGED),
    Move.UNMERGE: ((Status.MERGED,), None),
    Move.RENAME: ((*OPEN, *CLOSED), None),
}
"""The states that each move starts from, and the one that it leads to if that is always the same."""
REMEDIES = {
    Status.RESOLVED: " Reopen it first.",
    Status.DISMISSED: " Reopen it first.",
    Status.MERGED: " Use the anomaly that it was merged into, or unmerge it.",
}


class Standing:
    """What one actor can do with one anomaly."""

    def __init__(self, anomaly: Anomaly, actor: Actor) -> None:
        self.anomaly, self.actor = anomaly, actor
        held = Anomaly.objects.filter(pk=anomaly.pk, investigation__content__state="live")
        found = held.values_list("investigation__scope", "investigation__admitted_by").first()
        self.is_held = found is not None
        scope = found[0] if found else None
        self._admitted_by = found[1] if found else None
        self._members = Actor.objects.active().filter(scopes=scope)
        is_restricted = scope is not None and actor.kind != Actor.Kind.OPERATOR
        self.is_outsider = is_restricted and not self._members.filter(pk=actor.pk).exists()

    @property
    def way_in(self) -> str:
        analysts = self._members.exclude(role__in=[Role.REPORTER, Role.VIEWER]).order_by("name")
        analyst = analysts.filter(pk__in=[self._admitted_by]).first() or analysts.first()
        return f"Ask {analyst} to add you." if analyst else "Its analysts have left. Ask an admin to hand it over."

    def obstacle(self, move: Move) -> Conflict | None:
        status = Status(self.anomaly.status)
        if status not in MOVES[move][0]:
            remedy = "" if move in (Move.REOPEN, Move.UNMERGE) and status in (*OPEN, *CLOSED) else REMEDIES[status]
            return Conflict(f"This anomaly is {status}, so it cannot be {move}.{remedy}", code="wrong_status")
        if self.is_outsider:
            detail = f"This anomaly is in a restricted investigation already. {self.way_in}"
            return Conflict(detail, code="already_admitted")
        if self.is_held and move == Move.MERGE:
            return Conflict("This anomaly has an investigation. Merge the others into it.", code="already_admitted")
        return None

    def require(self, move: Move) -> None:
        self.actor.require(Role.ANALYST)
        if obstacle := self.obstacle(move):
            raise obstacle

    @property
    def moves(self) -> set[Move]:
        if self.is_outsider or not self.actor.has(Role.ANALYST):
            return set()
        return {move for move in Move if not self.obstacle(move)}

    def make(self, move: Move, **changes: Any) -> None:
        """The caller has locked the row, and writes in the ledger."""
        self.require(move)
        before = self.anomaly.status
        if (status := MOVES[move][1] or self._undone(move)) != before:
            set_status(self.anomaly, status, actor=self.actor, status_before=before, **changes)

    def _undone(self, move: Move) -> Status:
        before = Status(self.anomaly.status_before)
        if before == Status.REGRESSED or move == Move.UNMERGE:
            return Status.UNTRIAGED if before == Status.INVESTIGATING else before
        return Status.INVESTIGATING if self.is_held else Status.UNTRIAGED


def set_status(anomaly: Anomaly, status: Status, *, actor: Actor, **changes: Any) -> None:
    _put(Anomaly.objects.filter(pk=anomaly.pk), status, actor, **changes)
    anomaly.refresh_from_db()


def regress(anomalies: QuerySet[Anomaly]) -> int:
    """Another occurrence has come."""
    return _put(anomalies.filter(status=Status.RESOLVED), Status.REGRESSED)


def release(anomalies: QuerySet[Anomaly]) -> int:
    """Their investigations have been erased, or have expired."""
    return _put(anomalies.filter(status=Status.INVESTIGATING), Status.UNTRIAGED)


def _put(rows: QuerySet[Anomaly], status: Status, actor: Actor | None = None, **changes: Any) -> int:
    stamp = {"status_changed_at": seam.now(), "status_changed_by": actor}
    return rows.update(status=status, rank=RANKS[status], **stamp, **changes)
