"""Applying the erasure log to the key store and then to the main database.

Each remembers how far it has got. So one path serves a removal, its completion after a crash,
and its repetition on a restored snapshot or key store.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import SET_NULL

from capsules.vault import gate, keys, log
from capsules.vault.kinds import kind_named
from capsules.vault.lineage import among, batches
from capsules.vault.models import (
    DESTROYED,
    KEYS,
    DataKey,
    DigestField,
    Edge,
    KeyStoreHead,
    LogPosition,
    ProjectMark,
    Sealed,
    State,
    Suppression,
    Term,
    sealed_fields,
)
from capsules.vault.subjects import Needle
from faultcap import seam

TRANSITIONS = {
    "revoked": ((State.LIVE, State.SUPPRESSED), State.REVOKED),
    "suppressed": ((State.LIVE,), State.SUPPRESSED),
    "lifted": ((State.SUPPRESSED,), State.LIVE),
}
ENTRIES_AT_ONCE = 20

_removers: dict[str, Callable[[UUID, str, datetime], object]] = {}
listeners: dict[str, Callable[[log.Entry], object]] = {}
"""By action: what else the main database does about an entry."""


def on_removal(name: str, remove: Callable[[UUID, str, datetime], object]) -> None:
    """`remove(project_id, object_id, at)` carries out a `log_removal`, at once and after any restore."""
    _removers[name] = remove


def append(
    project_id: UUID, action: log.Action, ids: Sequence[UUID] = (), needles: Sequence[Needle] = (), **facts: Any
) -> None:
    """Write an entry and carry it out. Once it is written, nothing undoes it."""
    with transaction.atomic(using=KEYS):
        head = caught_up_head()
        entry = log.Entry(
            head.applied + 1, head.applied_hash, seam.now(), project_id, action, list(ids), list(needles), facts
        )
        log.write(entry)
        _apply_to_keys(head, entry)
    _catch_up_main(entry.seq)


def catch_up() -> None:
    with transaction.atomic(using=KEYS):
        applied = caught_up_head().applied
    _catch_up_main(applied)


def caught_up_head() -> KeyStoreHead:
    """Call this in a transaction of the key store. No entry can be added until that ends."""
    keys.store_secret()
    head = KeyStoreHead.objects.select_for_update().get()
    for entry in log.following(head.applied, head.applied_hash):
        _apply_to_keys(head, entry)
    return head


def _apply_to_keys(head: KeyStoreHead, entry: log.Entry) -> None:
    if entry.action in DESTROYED:
        for ids in batches(entry.ids):
            doomed = DataKey.objects.filter(id__in=among(ids))
            Term.objects.filter(serial__in=doomed.values("serial")).delete()
            doomed.delete()
    elif entry.action.startswith("erasure_"):
        mark: dict[str, Any] = {"erasure_counter": entry.seq}
        if entry.facts.get("scope") == "project":
            mark["erased_at"] = None if entry.action == "erasure_lifted" else entry.at
        ProjectMark.objects.update_or_create(project_id=entry.project, defaults=mark)
        Suppression.objects.bulk_create(
            Suppression(project_id=entry.project, erasure_id=entry.ids[0], shape=shape, digest=digest)
            for shape, digest in entry.needles
        )
        if entry.action == "erasure_lifted":
            Suppression.objects.filter(erasure_id=entry.ids[0]).delete()
    head.applied, head.applied_hash = entry.seq, log.hash_of(entry)
    head.save(update_fields=["applied", "applied_hash"])


def applied_to_main() -> int:
    return LogPosition.objects.values_list("applied", flat=True).first() or 0


def pending() -> Iterator[log.Entry]:
    """What the key store has applied and the main database has not, as happens inside a writer's transaction."""
    return map(log.read, range(applied_to_main() + 1, KeyStoreHead.objects.get().applied + 1))


def _catch_up_main(last: int) -> None:
    if not gate.can_close():
        transaction.on_commit(lambda: _catch_up_main(last))
        return
    while applied_to_main() < last:
        with gate.closed():
            position, _ = LogPosition.objects.get_or_create(pk=1)
            for seq in itertools.islice(range(position.applied + 1, last + 1), ENTRIES_AT_ONCE):
                _apply_to_main(log.read(seq))
                position.applied = seq
            position.save()


def _apply_to_main(entry: log.Entry) -> None:
    if entry.action in DESTROYED:
        for ids in batches(entry.ids):
            _bury(ids, entry)
    elif entry.action in TRANSITIONS:
        before, after = TRANSITIONS[entry.action]
        Sealed.objects.filter(id__in=entry.ids, state__in=before).update(state=after, changed_at=entry.at)
    elif entry.action == "reference_revoked":
        child, parent = entry.ids
        Edge.objects.filter(child=child, parent=parent, revoked_at=None).update(revoked_at=entry.at)
    elif entry.action == "removed":
        _removers[entry.facts["name"]](entry.project, entry.facts["object"], entry.at)
    if listener := listeners.get(entry.action):
        listener(entry)


def _bury(destroyed: list[UUID], entry: log.Entry) -> None:
    doomed = Sealed.objects.keyed().filter(id__in=among(destroyed))
    by_kind = defaultdict(list)
    for sealed_id, kind_name in doomed.values_list("id", "kind"):
        by_kind[kind_name].append(sealed_id)
    for sealed in doomed.filter(inline=None).only("id"):
        default_storage.delete(sealed.blob_name)
    doomed.update(state=entry.action, changed_at=entry.at, inline=None)
    for name, ids in by_kind.items():
        kind = kind_named(name)
        if kind.on_destroy:
            kind.on_destroy(ids)
        if kind.keep_rows:
            _clear_digests(ids)
        else:
            _delete_rows(ids)


def _delete_rows(ids: list[UUID]) -> None:
    """What Django's cascade does, without sending every table a list of its own."""
    listed = among(ids)
    for content in sealed_fields():
        rows = content.model._base_manager.filter(**{f"{content.name}__in": listed})
        if content.remote_field.on_delete is SET_NULL:
            rows.update(**{content.name: None})
        elif rows.exists():
            rows.delete()
    Edge.objects.filter(child__in=listed).delete()
    Sealed.objects.filter(id__in=listed)._raw_delete("default")


def _clear_digests(ids: list[UUID]) -> None:
    for content in sealed_fields():
        fields = content.model._meta.fields
        if digests := {field.name: None for field in fields if isinstance(field, DigestField) and field.null}:
            content.model._base_manager.filter(**{f"{content.name}__in": among(ids)}).update(**digests)
