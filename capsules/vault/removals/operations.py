"""Destroying, revoking and suppressing. Each goes through the erasure log, so no rollback or restore undoes it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from uuid import UUID

from capsules.vault import lineage
from capsules.vault.models import KEYED, Edge, Relation, Sealed, State
from capsules.vault.removals import log
from projects.models import Project


def destroy(project: Project, sealeds: Iterable[Sealed]) -> None:
    """Destroy the keys of these objects and of their parts."""
    carry_out(project.pk, "deleted", _ids(project, sealeds))


def revoke(project: Project, sealeds: Iterable[Sealed]) -> None:
    carry_out(project.pk, "revoked", _ids(project, sealeds))


def suppress(project: Project, sealeds: Iterable[Sealed]) -> None:
    carry_out(project.pk, "suppressed", _ids(project, sealeds))


def lift(project: Project, sealeds: Iterable[Sealed]) -> None:
    carry_out(project.pk, "lifted", _ids(project, sealeds))


def revoke_reference(sealed: Sealed, target_id: UUID) -> None:
    log.append(sealed.project_id, "reference_revoked", [sealed.id, target_id])


def log_removal(project: Project, name: str, object_id: str) -> None:
    """Remove something that is not sealed, such as a token, through the function given to `on_removal`."""
    log.append(project.pk, "removed", name=name, object=object_id)


def hold_back(project: Project, erasure_id: UUID, ids: Collection[UUID]) -> None:
    """Keep these unreadable for an erasure, and release any others that it held. Call it in `lock.exclusive`."""
    rows, erasure = Sealed.objects.filter(project=project), str(erasure_id)
    held = dict(rows.held_back().values_list("id", "held_back_by"))
    by_holders = defaultdict(list)
    for sealed_id in {*ids, *held}:
        holders = set(held.get(sealed_id) or ())
        if (erasure in holders) != (sealed_id in ids):
            by_holders[frozenset(holders ^ {erasure})].append(sealed_id)
    for changed, group in by_holders.items():
        for batch in lineage.batches(group):
            rows.filter(id__in=batch).update(held_back_by=sorted(changed) or None)


def _ids(project: Project, sealeds: Iterable[Sealed]) -> list[UUID]:
    ids = [sealed.id for sealed in sealeds]
    own = Sealed.objects.filter(project=project).values_list("id", flat=True)
    return [sealed_id for batch in lineage.batches(ids) for sealed_id in own.filter(id__in=batch)]


def carry_out(project_id: UUID, action: log.Action, ids: Sequence[UUID]) -> None:
    affected = log.TRANSITIONS[action][0] if action in log.TRANSITIONS else KEYED
    for batch in lineage.batches(ids):
        # The second round finds a part that was added while the first was being logged.
        while batch:
            family = list(lineage.with_parts(batch, affected))
            for portion in lineage.batches(family):
                log.append(project_id, action, portion)
            batch = _stray_parts(family, affected)


def _stray_parts(owners: list[UUID], states: Sequence[State]) -> list[UUID]:
    logged = set(owners)
    parts = Edge.objects.filter(relation=Relation.PART_OF, child__state__in=states).values_list("child", flat=True)
    return [part for batch in lineage.batches(owners) for part in parts.filter(parent__in=batch) if part not in logged]
