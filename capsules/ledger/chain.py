"""Appending to the ledger."""

import functools
import re
from typing import Any
from uuid import UUID

import msgspec
from django.apps import apps
from django.db import connection, transaction

from capsules.ledger.models import CHECKPOINT, ENTRY, RESTORED, Checkpoint, LedgerEntry
from capsules.vault import lock
from capsules.vault.keystore import keys
from capsules.vault.models import KEYS, Sealed
from faultcap import seam
from projects.models import Actor, Project, ScopedRow

PLAIN = re.compile(r"[\w.:+/-]{0,80}")
PROJECT_WIDE = {"investigation.handed_over"}
"""Decided by someone outside the object's scope, so the whole project may see who."""


def record(
    project: Project,
    actor: Actor | None,
    action: str,
    object_id: UUID | str | int = "",
    sealed: Sealed | None = None,
    **facts: Any,
) -> LedgerEntry:
    """Record a decision in the transaction that makes it, as that commits. With no actor, it is Faultcap's own.

    Only those who may see the object see the entry, unless its action is in `PROJECT_WIDE`.
    """
    entry = LedgerEntry(project=project, action=action, object_id=_plain(str(object_id)))
    entry.actor = actor or project.operator()
    entry.facts = _plain(msgspec.to_builtins(facts, enc_hook=str))
    if isinstance(object_id, UUID) and action not in PROJECT_WIDE:
        entry.scope_id = _scope_of(object_id)
    if sealed:
        entry.sealed_id, entry.sealed_digest = sealed.id, sealed.digest
    lock.last(lambda: _extend(entry))
    return entry


def _extend(entry: LedgerEntry) -> None:
    with lock.in_turn(f"ledger/{entry.project_id}"):
        # Going on from the checkpoint when rows are missing leaves the gap in sight for good.
        last, checkpoint = _heads(entry.project)
        newest = checkpoint if checkpoint and (not last or checkpoint.seq > last.seq) else last
        entry.seq, entry.epoch, entry.previous = (newest.seq + 1, newest.epoch, newest.hash) if newest else (1, 1, "")
        _append(entry)


def open_epoch(project: Project, **facts: Any) -> LedgerEntry:
    """Go on from a restored head, naming the head that the restore abandoned."""
    with lock.in_turn(f"ledger/{project.pk}"):
        restored, abandoned = _heads(project)
        heads = [head for head in (restored, abandoned) if head]
        for name, head in (("restored", restored), ("abandoned", abandoned)):
            facts |= {f"{name}_seq": head.seq if head else 0, f"{name}_head": head.hash if head else ""}
        entry = LedgerEntry(project=project, actor=project.operator(), action=RESTORED, facts=facts)
        entry.seq = max((head.seq for head in heads), default=0) + 1
        entry.epoch = max((head.epoch for head in heads), default=1) + 1
        entry.previous = facts["restored_head"]
        return _append(entry)


def _scope_of(object_id: UUID) -> UUID | None:
    """Looked up in every table that can be restricted, so that no caller can forget to give it."""
    with connection.cursor() as cursor:
        cursor.execute(_scope_query(), {"id": object_id.hex})
        row = cursor.fetchone()
    return UUID(str(row[0])) if row else None


@functools.cache
def _scope_query() -> str:
    """An object is named by its row's id or by its content's."""
    return " UNION ALL ".join(
        f'SELECT scope_id FROM "{model._meta.db_table}" WHERE {field.column} = %(id)s AND scope_id IS NOT NULL'
        for model in apps.get_models()
        if issubclass(model, ScopedRow)
        for field in model._meta.fields
        if field.name in ("id", "content")
    )


def _heads(project: Project) -> tuple[LedgerEntry | None, Checkpoint | None]:
    last = LedgerEntry.objects.filter(project=project).order_by("-seq").first()
    return last, Checkpoint.objects.filter(pk=project.pk).first()


def _append(entry: LedgerEntry) -> LedgerEntry:
    entry.at = seam.now()
    entry.hash = entry.computed_hash()
    entry.signature = keys.sign(ENTRY, entry.hash.encode())
    entry.save(force_insert=True)
    transaction.on_commit(lambda: _checkpoint(entry), robust=True)
    return entry


def _checkpoint(entry: LedgerEntry) -> None:
    checkpoint = Checkpoint(project_id=entry.project_id, seq=entry.seq, epoch=entry.epoch, hash=entry.hash)
    signed = {"seq": entry.seq, "epoch": entry.epoch, "hash": entry.hash}
    signed["signature"] = keys.sign(CHECKPOINT, checkpoint.statement)
    earlier = Checkpoint.objects.filter(pk=entry.project_id, seq__lt=entry.seq)
    with transaction.atomic(using=KEYS):
        if not earlier.update(**signed):
            Checkpoint.objects.get_or_create(pk=entry.project_id, defaults=signed)
            earlier.update(**signed)


def _plain(fact: Any) -> Any:
    """Nothing can be erased from the ledger, so nothing that looks like a person's words may enter it."""
    if isinstance(fact, dict):
        return {_plain(name): _plain(value) for name, value in fact.items()}
    if isinstance(fact, list | tuple):
        return [_plain(item) for item in fact]
    if isinstance(fact, str) and not PLAIN.fullmatch(fact):
        raise ValueError("A ledger fact is an id, a number, a digest or a slug. Seal text, and pass it as `sealed`.")
    # PostgreSQL rewrites some floats, which would change the hash.
    return repr(fact) if isinstance(fact, float) else fact
