"""The edges between sealed objects. `Relation` says what each kind of edge carries."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict, TypeVar, Unpack
from uuid import UUID

from django.db.models.expressions import RawSQL

from capsules.vault import lock
from capsules.vault.errors import Gone
from capsules.vault.models import KEYED, Edge, Relation, Sealed, State

BATCH = 500
T = TypeVar("T")


class Lineage(TypedDict, total=False):
    part_of: Sealed | None
    derived_from: Iterable[Sealed]
    extracted_from: Iterable[Sealed]
    needs: Iterable[Sealed]
    refers_to: Iterable[Sealed]


@dataclass(frozen=True)
class Reference:
    target_id: UUID
    kind: str
    needed: bool
    state: str
    changed_at: datetime | None


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def among(ids: Iterable[UUID]) -> RawSQL:
    """For `__in`. Django prepares each member of a list again for every query, which costs more than the query."""
    return RawSQL(", ".join(f"'{each.hex}'" for each in ids) or "NULL", [])


def edges_of(child: Sealed, lineage: Lineage) -> list[Edge]:
    owner = lineage.get("part_of")
    parents: dict[Relation, Iterable[Sealed]] = {
        Relation.PART_OF: [owner] if owner else [],
        Relation.DERIVED_FROM: lineage.get("derived_from", ()),
        Relation.EXTRACTED_FROM: lineage.get("extracted_from", ()),
        Relation.NEEDS: lineage.get("needs", ()),
        Relation.REFERS_TO: lineage.get("refers_to", ()),
    }
    edges = []
    for relation, related in parents.items():
        for parent in dict.fromkeys(related):
            if parent.project_id != child.project_id:
                raise ValueError("Lineage cannot cross projects.")
            edges.append(Edge(child_id=child.id, parent_id=parent.id, parent_kind=parent.kind, relation=relation))
    return edges


def require_parents(edges: Sequence[Edge]) -> None:
    """Refuse to build on what has gone since the caller read it. Call it while holding the lock."""
    binding = {
        edge.parent_id: edge.parent_kind for edge in edges if edge.relation in (Relation.PART_OF, Relation.DERIVED_FROM)
    }
    _require_live(binding)


def _standing(ids: Iterable[UUID]) -> dict[UUID, tuple[str, datetime | None]]:
    rows = Sealed.objects.values_list("id", "state", "changed_at")
    ids = list(ids)
    found = {row[0]: row[1:] for batch in batches(ids) for row in rows.filter(id__in=among(batch))}
    return {sealed_id: found.get(sealed_id, (State.DELETED, None)) for sealed_id in ids}


def _require_live(kinds: dict[UUID, str]) -> None:
    for sealed_id, (state, changed_at) in _standing(kinds).items():
        if state != State.LIVE:
            raise Gone(kinds[sealed_id], state, changed_at)


def link(sealed: Sealed, **lineage: Unpack[Lineage]) -> None:
    edges = edges_of(sealed, lineage)
    with lock.shared():
        require_parents(edges)
        known = set(sealed.edges.values_list("parent_id", "relation"))
        Edge.objects.bulk_create(edge for edge in edges if (edge.parent_id, edge.relation) not in known)
        if lineage.get("part_of"):
            Sealed.objects.filter(id=sealed.id).update(is_part=True)


def references(sealed: Sealed) -> list[Reference]:
    edges = list(sealed.edges.filter(relation__in=(Relation.NEEDS, Relation.REFERS_TO)).order_by("id"))
    standing = _standing(edge.parent_id for edge in edges)
    return [
        Reference(
            edge.parent_id,
            edge.parent_kind,
            edge.relation == Relation.NEEDS,
            *((State.REVOKED, edge.revoked_at) if edge.revoked_at else standing[edge.parent_id]),
        )
        for edge in edges
    ]


def require_needs(sealed: Sealed) -> None:
    """Raise `Gone` unless the object, and all that it needs however indirectly, can still be read."""
    if gone := unmet_needs([sealed]).get(sealed.id):
        raise gone


def unmet_needs(sealeds: Iterable[Sealed]) -> dict[UUID, Gone]:
    """By sealed id, the nearest thing that each lacks. The queries grow with the depth, not with the number."""
    kinds = {sealed.id: sealed.kind for sealed in sealeds}
    asked = list(kinds)
    needs: dict[UUID, list[Edge]] = defaultdict(list)

    def needed_by(batch: list[UUID]) -> Iterator[UUID]:
        for edge in Edge.objects.filter(child__in=among(batch), relation=Relation.NEEDS).order_by("id"):
            needs[edge.child_id].append(edge)
            kinds[edge.parent_id] = edge.parent_kind
            yield edge.parent_id

    standing = _standing(closure(asked, needed_by))

    def lack_of(start: UUID) -> Gone | None:
        queue = [start]
        for sealed_id in queue:
            if standing[sealed_id][0] != State.LIVE:
                return Gone(kinds[sealed_id], *standing[sealed_id])
            for edge in needs[sealed_id]:
                if edge.revoked_at:
                    return Gone(f"reference to a {edge.parent_kind}", State.REVOKED, edge.revoked_at)
                if edge.parent_id not in queue:
                    queue.append(edge.parent_id)
        return None

    return {sealed_id: gone for sealed_id in asked if (gone := lack_of(sealed_id))}


def reach(
    start: Iterable[UUID],
    *,
    down: Sequence[Relation] = (),
    up: Sequence[Relation] = (),
    states: Sequence[State] = KEYED,
) -> set[UUID]:
    """These objects, and those in `states` that are reached through children (`down`) and parents (`up`)."""
    children = Edge.objects.filter(relation__in=down, child__state__in=states).values_list("child", flat=True)
    parents = Edge.objects.filter(relation__in=up, parent__state__in=states).values_list("parent", flat=True)
    return closure(
        start, lambda batch: [*children.filter(parent__in=among(batch)), *parents.filter(child__in=among(batch))]
    )


def closure(start: Iterable[UUID], neighbours: Callable[[list[UUID]], Iterable[UUID]]) -> set[UUID]:
    reached = set(start)
    frontier = set(reached)
    while frontier:
        frontier = {found for batch in batches(frontier) for found in neighbours(batch)} - reached
        reached |= frontier
    return reached


def with_parts(ids: Iterable[UUID], states: Sequence[State] = KEYED) -> set[UUID]:
    return reach(ids, down=[Relation.PART_OF], states=states)
