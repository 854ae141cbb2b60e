"""Searching what a restore abandoned. Its keys are still in the key store, and its rows only in later snapshots."""

from collections import defaultdict
from contextlib import suppress
from uuid import UUID

from capsules.lifecycle.backups import archive, snapshots, upgrading
from capsules.lifecycle.backups.models import Snapshot
from capsules.lifecycle.erasure import searching
from capsules.lifecycle.erasure.models import Erasure
from capsules.lifecycle.erasure.sought import Attribution
from capsules.vault import lineage
from capsules.vault.errors import Corrupt
from capsules.vault.kinds import kind_named
from capsules.vault.matching import index
from capsules.vault.matching.subjects import RAW_KIND
from capsules.vault.models import DataKey, Edge, KeyStoreHead, Relation, Sealed
from capsules.vault.payloads import reading
from faultcap.errors import InvalidFile, LimitExceeded


def free_of_subject(erasure: Erasure, rowless: set[UUID], going: set[UUID]) -> set[UUID]:
    """The keys whose payloads are in a snapshot of the catalog, and that an erasure there would leave."""
    restored = DataKey.objects.filter(serial__lte=KeyStoreHead.objects.get().settled_serial)
    sought = {
        key for ids in lineage.batches(rowless) for key in restored.filter(id__in=ids).values_list("id", flat=True)
    }
    free: set[UUID] = set()
    for listed in Snapshot.objects.filter(removed_at=None).order_by("-taken_at"):
        if not sought:
            break
        with (
            suppress(InvalidFile),
            snapshots.opened(str(listed.id)) as file,
            archive.reading(file, listed.location, "snapshot") as snapshot,
            upgrading.upgraded(snapshot, "default", (Sealed, Edge)),
        ):
            kinds, matched = _search(erasure, snapshot, sought)
            free |= kinds.keys() - _with_lineage(snapshot, kinds, matched, going)
            sought -= kinds.keys()
    return free


def _search(erasure: Erasure, snapshot: archive.Reader, sought: set[UUID]) -> tuple[dict[UUID, str], set[UUID]]:
    """The kind of each that could be searched, and those that are plainly the subject's. A restore decides the rest."""
    matcher, attribution = searching.matcher_for(erasure), Attribution(erasure.identifiers)
    declared = {sealed_id for digest in attribution.certain for sealed_id in index.declared_about(digest)}
    kinds, matched = {}, set()
    for sealed in (Sealed(**row) for row in snapshot.rows(Sealed) if row["id"] in sought):
        if sealed.inline is None and sealed.blob_name in snapshot.header.members:
            sealed.inline = snapshot.archive.read(sealed.blob_name)
        if sealed.inline is not None:
            with suppress(Corrupt, LimitExceeded):
                held = searching.held_by(sealed, reading.keys_of([sealed.id]).get(sealed.id), matcher)
                owners = (
                    attribution.whose(sealed.id, each, sealed.kind == RAW_KIND) for each in held & attribution.certain
                )
                if sealed.id in declared or "subject" in owners:
                    matched.add(sealed.id)
                kinds[sealed.id] = sealed.kind
    return kinds, matched


def _with_lineage(snapshot: archive.Reader, kinds: dict[UUID, str], matched: set[UUID], going: set[UUID]) -> set[UUID]:
    sources, heirs = defaultdict(list), defaultdict(list)
    for edge in snapshot.rows(Edge):
        child, parent, relation = edge["child_id"], edge["parent_id"], edge["relation"]
        if child not in kinds:
            continue
        if relation in (Relation.PART_OF, Relation.DERIVED_FROM):
            heirs[parent].append(child)
        if relation == Relation.EXTRACTED_FROM or (
            relation == Relation.PART_OF and kind_named(kinds[child]).takes_owner
        ):
            sources[child].append(parent)
    with_sources = lineage.closure(matched, lambda ids: [source for each in ids for source in sources[each]])
    return lineage.closure(with_sources | going, lambda ids: [heir for each in ids for heir in heirs[each]])
