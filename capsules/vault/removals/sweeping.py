"""Clearing up after crashes: keys and blobs that never got a row, and parts that outlived their owner."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID

from django.core.files.storage import default_storage
from django.db.models import Exists, Max, OuterRef, QuerySet

from capsules.vault import lock
from capsules.vault.blobs.storage import UNFINISHED, blobs_under
from capsules.vault.lineage import BATCH, among, batches
from capsules.vault.models import KEYED, DataKey, Edge, KeyStoreHead, Relation, Sealed
from capsules.vault.removals import log, operations
from faultcap import seam

BETWEEN_SWEEPS = timedelta(hours=1)


def keys_without_rows(keys: QuerySet[DataKey]) -> Iterator[tuple[UUID, UUID]]:
    """Each key's id, with its project's."""
    after = 0
    rows = keys.filter(makes_pseudonyms=False).order_by("serial").values_list("serial", "id", "project_id")
    while batch := list(rows.filter(serial__gt=after)[:BATCH]):
        after = batch[-1][0]
        rowless = set(without_rows([key_id for _, key_id, _ in batch]))
        yield from ((key_id, project_id) for _, key_id, project_id in batch if key_id in rowless)


def without_rows(ids: list[UUID]) -> list[UUID]:
    present = set(Sealed.objects.filter(id__in=among(ids)).values_list("id", flat=True))
    return [key_id for key_id in ids if key_id not in present]


def spare_present_keys() -> None:
    """After a restore, a key with no row may belong to a later snapshot, so the sweep must leave it."""
    KeyStoreHead.objects.update(settled_serial=_last_serial())


def _last_serial() -> int:
    return DataKey.objects.aggregate(last=Max("serial"))["last"] or 0


def sweep() -> None:
    head = KeyStoreHead.objects.get()
    if head.swept_at and seam.now() - head.swept_at < BETWEEN_SWEEPS:
        return
    # Only keys that were there at the sweep before: a large payload's row comes some time after its key.
    due = DataKey.objects.filter(serial__gt=head.settled_serial, serial__lte=head.sweep_serial)
    by_project = defaultdict(list)
    for key_id, project_id in keys_without_rows(due):
        by_project[project_id].append(key_id)
    for project_id, ids in by_project.items():
        for batch in batches(ids):
            with lock.exclusive():
                if rowless := without_rows(batch):
                    log.append(project_id, "deleted", rowless)
    KeyStoreHead.objects.filter(settled_serial__lt=head.sweep_serial).update(settled_serial=head.sweep_serial)
    KeyStoreHead.objects.update(sweep_serial=_last_serial(), swept_at=seam.now())
    _sweep_parts()
    sweep_blobs()


def _sweep_parts() -> None:
    owner = Sealed.objects.filter(id=OuterRef("parent"), state__in=KEYED)
    strays = Edge.objects.filter(~Exists(owner), relation=Relation.PART_OF, child__state__in=KEYED)
    for part_id, project_id in list(strays.values_list("child", "child__project")):
        operations.carry_out(project_id, "deleted", [part_id])


def sweep_blobs() -> None:
    for names in batches(blobs_under("sealed")):
        ids = {}
        for name in names:
            file = name.rpartition("/")[2]
            if len(file) == 32 and not file.startswith("."):
                ids[UUID(file)] = name
            elif file.startswith(UNFINISHED) and seam.now() - default_storage.get_modified_time(name) > BETWEEN_SWEEPS:
                default_storage.delete(name)
        keyed = set(DataKey.objects.filter(id__in=ids).values_list("id", flat=True))
        # One with a row but no key is damage, which a backup of the key store may yet repair.
        for blob_id in without_rows([blob_id for blob_id in ids if blob_id not in keyed]):
            default_storage.delete(ids[blob_id])
