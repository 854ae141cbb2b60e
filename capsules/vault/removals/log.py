"""The erasure log: signed, chained, append-only, and kept in blob storage, where no restore rolls it back.

An entry is applied to the key store and then to the main database, and each remembers how far it has got. So one path
serves a removal, its completion after a crash, and its repetition on a restored snapshot or key store.
"""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

import msgspec
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import SET_NULL

from capsules.vault import lock
from capsules.vault.blobs.storage import UNFINISHED, blobs_under
from capsules.vault.errors import Corrupt
from capsules.vault.keystore import keys
from capsules.vault.kinds import kind_named
from capsules.vault.lineage import among, batches
from capsules.vault.matching.subjects import Needle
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
from faultcap import seam
from faultcap.signatures import signature_holds

FOLDER = "erasure-log"
PURPOSE = "erasure-log"

Action = Literal[
    "expired",
    "deleted",
    "erased",
    "revoked",
    "suppressed",
    "lifted",
    "reference_revoked",
    "removed",
    "promoted",
    "erasure_begun",
    "erasure_finished",
    "erasure_lifted",
]


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    seq: int
    previous: str
    at: datetime
    project: UUID
    action: Action
    ids: list[UUID] = []
    needles: list[Needle] = []
    facts: dict[str, Any] = {}


class _Signed(msgspec.Struct):
    entry: msgspec.Raw
    signature: bytes


def name_of(seq: int) -> str:
    return f"{FOLDER}/{seq:012d}.json"


def hash_of(entry: Entry) -> str:
    return hashlib.sha256(msgspec.json.encode(entry)).hexdigest()


def write(entry: Entry) -> None:
    body = msgspec.json.encode(entry)
    signed = _Signed(msgspec.Raw(body), keys.sign(PURPOSE, body))
    default_storage.save(name_of(entry.seq), ContentFile(msgspec.json.encode(signed)))


def parse(data: bytes, seq: int, public_key: str) -> Entry:
    try:
        signed = msgspec.json.decode(data, type=_Signed)
        entry = msgspec.json.decode(signed.entry, type=Entry)
        if entry.seq == seq and signature_holds(public_key, PURPOSE, bytes(signed.entry), signed.signature):
            return entry
    except (msgspec.DecodeError, UnicodeError):
        pass
    raise Corrupt(f"Entry {seq} of the erasure log was changed, or is another store's. Put back {name_of(seq)}.")


def read(seq: int) -> Entry:
    try:
        with default_storage.open(name_of(seq)) as file:
            return parse(file.read(), seq, keys.public_key())
    except FileNotFoundError:
        raise Corrupt(f"Entry {seq} of the erasure log is missing. Put back {name_of(seq)} in blob storage.") from None


def following(seq: int, its_hash: str) -> Iterator[Entry]:
    while default_storage.exists(name_of(seq := seq + 1)):
        entry = read(seq)
        if entry.previous != its_hash:
            raise Corrupt(f"Entry {seq} of the erasure log does not follow the entry before it.")
        its_hash = hash_of(entry)
        yield entry


def length() -> int:
    """The number of entries. A gap would hide every later erasure from a restore, so it is refused."""
    names = [name for name in blobs_under(FOLDER) if UNFINISHED not in name and name.endswith(".json")]
    for seq, name in enumerate(names, 1):
        if name != name_of(seq):
            raise Corrupt(f"Entry {seq} of the erasure log is missing. Put back {name_of(seq)} in blob storage.")
    return len(names)


def require_length(needed: int) -> None:
    if (entries := length()) < needed:
        raise Corrupt(
            f"The erasure log has {entries} entries and once had {needed}, so what was erased could come back. "
            f"Put back {FOLDER}/ in blob storage, or restore a later key backup."
        )


TRANSITIONS = {
    "revoked": ((State.LIVE, State.SUPPRESSED), State.REVOKED),
    "suppressed": ((State.LIVE,), State.SUPPRESSED),
    "lifted": ((State.SUPPRESSED,), State.LIVE),
}
ENTRIES_AT_ONCE = 20

_removers: dict[str, Callable[[UUID, str, datetime], object]] = {}
listeners: dict[str, Callable[[Entry], object]] = {}
"""By action: what else the main database does about an entry."""


def on_removal(name: str, remove: Callable[[UUID, str, datetime], object]) -> None:
    """`remove(project_id, object_id, at)` carries out a `log_removal`, at once and after any restore."""
    _removers[name] = remove


def append(
    project_id: UUID, action: Action, ids: Sequence[UUID] = (), needles: Sequence[Needle] = (), **facts: Any
) -> None:
    """Write an entry and carry it out. Once it is written, nothing undoes it."""
    with transaction.atomic(using=KEYS):
        head = caught_up_head()
        entry = Entry(
            head.applied + 1, head.applied_hash, seam.now(), project_id, action, list(ids), list(needles), facts
        )
        write(entry)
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
    for entry in following(head.applied, head.applied_hash):
        _apply_to_keys(head, entry)
    return head


def _apply_to_keys(head: KeyStoreHead, entry: Entry) -> None:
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
    head.applied, head.applied_hash = entry.seq, hash_of(entry)
    head.save(update_fields=["applied", "applied_hash"])


def applied_to_main() -> int:
    return LogPosition.objects.values_list("applied", flat=True).first() or 0


def pending() -> Iterator[Entry]:
    """What the key store has applied and the main database has not, as happens inside a writer's transaction."""
    return map(read, range(applied_to_main() + 1, KeyStoreHead.objects.get().applied + 1))


def _catch_up_main(last: int) -> None:
    if not lock.can_be_exclusive():
        transaction.on_commit(lambda: _catch_up_main(last))
        return
    while applied_to_main() < last:
        with lock.exclusive():
            position, _ = LogPosition.objects.get_or_create(pk=1)
            for seq in itertools.islice(range(position.applied + 1, last + 1), ENTRIES_AT_ONCE):
                _apply_to_main(read(seq))
                position.applied = seq
            position.save()


def _apply_to_main(entry: Entry) -> None:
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


def _bury(destroyed: list[UUID], entry: Entry) -> None:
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
