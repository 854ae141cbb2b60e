"""What an erasure takes: a search of every payload in the project, then its lineage."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet

from capsules.lifecycle.erasure.models import PREVIEW_KIND, Erasure
from capsules.vault import index, keys, lineage, reading, sweeping
from capsules.vault.decoding import passages
from capsules.vault.errors import Corrupt, Gone
from capsules.vault.kinds import KINDS
from capsules.vault.models import KEYED, DataKey, Edge, Relation, Sealed, State
from capsules.vault.storage import spool
from capsules.vault.subjects import Hasher, Matcher
from faultcap.errors import LimitExceeded
from faultcap.limits import MIB

Progress = Callable[[int, int], object]
CARRIED_DOWN = (Relation.PART_OF, Relation.DERIVED_FROM)


@dataclass
class Found:
    direct: dict[UUID, set[str]] = field(default_factory=dict)
    """What is itself to be erased, with the types of identifier that it holds."""
    unsearchable: set[UUID] = field(default_factory=set)
    """Damaged, or too large unpacked. Nothing shows that these are free of the subject, so they go."""
    carried: set[UUID] = field(default_factory=set)
    rowless: set[UUID] = field(default_factory=set)
    searched: int = 0

    @property
    def with_rows(self) -> set[UUID]:
        return self.direct.keys() | self.unsearchable | self.carried


def find(erasure: Erasure, progress: Progress, since: datetime | None = None) -> Found:
    rows = Sealed.objects.keyed().filter(project=erasure.project_id).exclude(kind=PREVIEW_KIND)
    recent = rows.filter(created_at__gte=since) if since else rows
    found = Found()
    if erasure.sealed_id:
        found.direct = {
            sealed_id: set() for sealed_id in rows.filter(id=erasure.sealed_id).values_list("id", flat=True)
        }
        found.carried = _with_descendants(_own_evidence(erasure.sealed_id))
    elif erasure.of == Erasure.Of.PROJECT:
        found.direct = {sealed_id: set() for sealed_id in recent.values_list("id", flat=True).iterator()}
    else:
        _search(erasure, recent, found, progress)
        found.carried = _with_descendants(_sources(found.direct) | found.unsearchable)
    if erasure.of != Erasure.Of.CAPSULE and not since:
        found.rowless = {
            key for key, _ in sweeping.keys_without_rows(DataKey.objects.filter(project_id=erasure.project_id))
        }
    # A restored snapshot can hold something built on an object that an earlier erasure has since taken.
    late = Edge.objects.filter(relation__in=CARRIED_DOWN, parent__state=State.ERASED, child__in=rows)
    found.carried |= lineage.reach(late.values_list("child", flat=True), down=CARRIED_DOWN)
    found.carried -= found.direct.keys() | found.unsearchable
    return found


def _with_descendants(start: set[UUID]) -> set[UUID]:
    """Those that still have keys. The way to them may lead through something that has expired."""
    ids = lineage.reach(start, down=CARRIED_DOWN, states=tuple(State))
    rows = Sealed.objects.keyed().values_list("id", flat=True)
    return {sealed_id for batch in lineage.batches(ids) for sealed_id in rows.filter(id__in=batch)}


def _sources(matched: Iterable[UUID]) -> set[UUID]:
    """These, what they were extracted from, and the owners of those that are parts."""
    alone = [kind.name for kind in KINDS.values() if not kind.takes_owner]
    upward = Q(relation=Relation.EXTRACTED_FROM) | (Q(relation=Relation.PART_OF) & ~Q(child__kind__in=alone))
    parents = Edge.objects.filter(upward).values_list("parent", flat=True)
    return lineage.closure(matched, lambda batch: parents.filter(child__in=batch))


def _own_evidence(capsule: UUID) -> set[UUID]:
    """The capsule, with its run and base unless another capsule or run stands on them."""
    binding = Edge.objects.filter(relation__in=(Relation.NEEDS, Relation.DERIVED_FROM))
    own = {capsule}
    for kind, user in (("run", "capsule"), ("base", "run")):
        going = lineage.reach(own, down=CARRIED_DOWN, states=tuple(State))
        for parent in set(binding.filter(child__in=own, parent_kind=kind).values_list("parent", flat=True)):
            users = binding.filter(parent=parent, child__kind=user, child__state__in=KEYED)
            if going.issuperset(users.values_list("child", flat=True)):
                own.add(parent)
    return own


def _search(erasure: Erasure, rows: QuerySet[Sealed], found: Found, progress: Progress) -> None:
    matcher = Matcher(Hasher(keys.store_secret(), erasure.project_id), erasure.needles)
    type_of = {digest: sought["type"] for sought in erasure.sought for _, digest in sought["needles"]}
    declared: dict[UUID, set[str]] = {}
    for digest in type_of:
        for sealed_id in index.declared_about(digest):
            declared.setdefault(sealed_id, set()).add(digest)
    total = rows.count()
    for batch in reading.with_keys(rows):
        for sealed, key in batch:
            try:
                digests = declared.get(sealed.id, set()) | _held_by(sealed, key, matcher)
            except Gone:
                continue
            except (Corrupt, LimitExceeded):
                found.unsearchable.add(sealed.id)
                continue
            if digests:
                found.direct[sealed.id] = {type_of[digest] for digest in digests}
        found.searched += len(batch)
        progress(found.searched, max(total, found.searched))


def _held_by(sealed: Sealed, key: bytes | None, matcher: Matcher) -> set[str]:
    with io.BytesIO() if sealed.size < MIB else spool() as plain:
        for chunk in reading.plaintext(sealed, key):
            plain.write(chunk)
        plain.seek(0)
        return matcher.found_in(passages(plain))
