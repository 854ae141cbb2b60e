"""What an erasure takes: a search of every payload in the project, then its lineage."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from uuid import UUID

from django.db.models import Q

from capsules.lifecycle.erasure import abandoned, searching
from capsules.lifecycle.erasure.models import Erasure
from capsules.lifecycle.erasure.searching import Progress
from capsules.lifecycle.erasure.sought import Attribution
from capsules.vault import lineage
from capsules.vault.kinds import KINDS
from capsules.vault.matching import index
from capsules.vault.matching.subjects import RAW_KIND
from capsules.vault.models import KEYED, DataKey, Edge, Relation, Sealed, State
from capsules.vault.removals import sweeping

CARRIED_DOWN = (Relation.PART_OF, Relation.DERIVED_FROM)


@dataclass
class Found:
    direct: dict[UUID, set[str]] = field(default_factory=dict)
    """What is itself to be erased, with the types of identifier that it holds."""
    unsearchable: set[UUID] = field(default_factory=set)
    """Damaged, or too large unpacked. Nothing shows that these are free of the subject, so they go."""
    held_back: set[UUID] = field(default_factory=set)
    """What cannot be searched yet, and so can be neither read nor destroyed."""
    carried: set[UUID] = field(default_factory=set)
    rowless: set[UUID] = field(default_factory=set)
    undecided: set[UUID] = field(default_factory=set)
    """These hold a pseudonym of the subject that may be another person's real identifier. They stay."""
    lookalikes: set[UUID] = field(default_factory=set)
    """These show the subject's identifier only as the pseudonym of someone else. They stay."""
    searched: int = 0

    @property
    def with_rows(self) -> set[UUID]:
        return self.direct.keys() | self.unsearchable | self.carried


def find(erasure: Erasure, progress: Progress, since: datetime | None = None) -> Found:
    rows = searching.rows_of(erasure)
    recent = rows.filter(created_at__gte=since) if since else rows
    found, rowless = Found(), cache(lambda: set() if since else _keys_without_rows(erasure))
    if erasure.sealed_id:
        found.direct = {
            sealed_id: set() for sealed_id in rows.filter(id=erasure.sealed_id).values_list("id", flat=True)
        }
        found.carried = _with_descendants(_own_evidence(erasure.sealed_id))
    elif erasure.of == Erasure.Of.PROJECT:
        found.direct = {sealed_id: set() for sealed_id in recent.values_list("id", flat=True).iterator()}
    else:
        found = _search(erasure, progress, since, meanwhile=rowless)
        found.carried = _with_descendants(_sources(found.direct) | found.unsearchable)
    found.rowless = rowless()
    if erasure.of == Erasure.Of.SUBJECT and found.rowless:
        found.rowless -= abandoned.free_of_subject(erasure, found.rowless, found.with_rows)
    # A restored snapshot can hold something built on an object that an earlier erasure has since taken.
    late = Edge.objects.filter(relation__in=CARRIED_DOWN, parent__state=State.ERASED, child__in=rows)
    found.carried |= lineage.reach(late.values_list("child", flat=True), down=CARRIED_DOWN)
    found.carried -= found.direct.keys() | found.unsearchable
    found.held_back -= found.with_rows
    found.undecided -= found.with_rows
    found.lookalikes -= found.with_rows | found.undecided
    return found


def _keys_without_rows(erasure: Erasure) -> set[UUID]:
    # At a repeat these belong to later snapshots, which are searched when they are restored.
    if erasure.of == Erasure.Of.CAPSULE or erasure.repeat_due:
        return set()
    return {key for key, _ in sweeping.keys_without_rows(DataKey.objects.filter(project_id=erasure.project_id))}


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


def _search(erasure: Erasure, progress: Progress, since: datetime | None, meanwhile: Callable[[], object]) -> Found:
    searched, attribution = searching.search(erasure, progress, since, meanwhile), Attribution(erasure.identifiers)
    found = Found(unsearchable=searched.unsearchable, held_back=searched.missing, searched=searched.count)
    if erasure.repeat_due:
        # Nobody has previewed what a repeat meets.
        found.unsearchable, found.held_back = set(), searched.missing | searched.unsearchable
    rows = searching.rows_of(erasure).values_list("id", flat=True)
    recent = rows.filter(created_at__gte=since) if since else rows
    for digest in attribution.certain:
        for batch in lineage.batches(index.declared_about(digest)):
            for sealed_id in recent.filter(id__in=lineage.among(batch)):
                found.direct.setdefault(sealed_id, set()).add(attribution.types[digest])
    declared, uploads = set(found.direct), set(rows.filter(kind=RAW_KIND))
    for sealed_id, digests in searched.holding.items():
        for digest in digests:
            whose = "subject" if sealed_id in declared else attribution.whose(sealed_id, digest, sealed_id in uploads)
            if whose == "subject":
                found.direct.setdefault(sealed_id, set()).add(attribution.types[digest])
            elif whose == "undecided":
                found.undecided.add(sealed_id)
            elif digest in attribution.certain:
                found.lookalikes.add(sealed_id)
    return found
