"""What an erasure would take, worked out by the same search that the erasure makes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from uuid import UUID

import msgspec

from capsules import vault
from capsules.lifecycle.backups.models import Snapshot
from capsules.lifecycle.erasure import finding, receipts
from capsules.lifecycle.erasure.identifiers import AS_SHOWN, CROWDED, Forms
from capsules.lifecycle.erasure.models import PREVIEW_KIND, Erasure
from capsules.lifecycle.retention.holds import pinned
from capsules.vault import lineage
from capsules.vault.matching import index
from capsules.vault.matching.subjects import Identifier
from capsules.vault.models import Relation, Sealed
from faultcap import seam
from faultcap.limits import MIB
from faultcap.privacy.policy import Policy
from faultcap.privacy.subjects import identifiers_in

GOOD_FOR = timedelta(hours=1)
READ_FOR_OTHERS = 200
MOST_ALONGSIDE = 20
MOST_CASES = 200


class Preview(msgspec.Struct):
    searched: int
    total: int
    counts: dict[str, int]
    """By kind."""
    by_lineage: int
    """Of the total, those in which the subject was not found, but that came from something in which it was."""
    shared: int
    """Records that also name other people, and go whole."""
    pinned: int
    unsearchable: int
    keys_without_rows: int
    snapshots: int
    regression_cases: list[UUID]
    """The sealed ids of the cases that would go, or lose something that they need."""
    erasure_counter: int
    undecided: int = 0
    """Records that stay: a pseudonym of the subject in them may be the real identifier of someone else."""
    lookalikes: int = 0
    """Records that stay: the identifier in them is the pseudonym of someone else."""
    held_back: int = 0
    """Those that lack a key or a blob, and stay unreadable until they can be searched."""


def census(ids: Iterable[UUID]) -> tuple[dict[UUID, str], datetime | None]:
    """The kind of each that still has its key, and when the oldest was sealed."""
    kinds, oldest = {}, None
    for batch in lineage.batches(ids):
        for sealed_id, kind, at in Sealed.objects.keyed().filter(id__in=batch).values_list("id", "kind", "created_at"):
            kinds[sealed_id], oldest = kind, min(at, oldest or at)
    return kinds, oldest


def prepare(erasure: Erasure, progress: finding.Progress) -> None:
    counter = vault.erasure_counter(erasure.project)
    found = finding.find(erasure, progress)
    kinds, oldest = census(found.with_rows)
    bereft, _ = census(lineage.reach(kinds, down=[Relation.NEEDS]))
    alongside, shared = _others(erasure, found) if erasure.of == Erasure.Of.SUBJECT else ([], 0)
    snapshots = Snapshot.objects.filter(taken_at__gte=receipts.held_since(erasure, oldest, len(found.rowless)))
    preview = Preview(
        searched=found.searched,
        total=len(kinds),
        counts=dict(Counter(kinds.values())),
        by_lineage=len(found.carried),
        shared=shared,
        pinned=len(pinned(erasure.project) & kinds.keys()),
        unsearchable=len(found.unsearchable),
        keys_without_rows=len(found.rowless),
        snapshots=snapshots.count(),
        regression_cases=[sealed_id for sealed_id, kind in bereft.items() if kind == "regression_case"][:MOST_CASES],
        erasure_counter=counter,
        undecided=len(found.undecided),
        lookalikes=len(found.lookalikes),
        held_back=len(found.held_back),
    )
    if alongside:
        with suppress(vault.Suppressed):
            erasure.alongside = vault.seal(erasure.project, PREVIEW_KIND, alongside)
    erasure.preview = msgspec.to_builtins(preview)
    erasure.save(update_fields=["preview", "alongside"])


def _others(erasure: Erasure, found: finding.Found) -> tuple[list[str], int]:
    """The identifiers seen most often beside the subject, and how many records hold another person's too."""
    own, forms = {needle.digest for needle in erasure.needles}, cache(partial(Forms, erasure.project))

    def is_own(identifier: Identifier) -> bool:
        return any(needle.digest in own for needle in forms(identifier.type).needles(identifier.value))

    def is_short_pseudonym(identifier: Identifier, sealed_id: UUID) -> bool:
        of_type = forms(identifier.type)
        originals = [value for value, room in of_type.steps(identifier.value, backwards=True) if room <= CROWDED]
        digests = [needle.digest for value in originals for needle in of_type.needles(value)]
        return bool(digests and index.nearest_declared([sealed_id], digests))

    seen: Counter[str] = Counter()
    shared = 0
    for sealed_id, identifiers in _identifiers_in(found.direct):
        others = [identifier for identifier in identifiers if not is_own(identifier)]
        if found.direct[sealed_id] & {other.type for other in others}:
            shared += 1
        else:
            # A first or last name alone is many people's, and so is not offered.
            others = [other for other in others if other.type != "name" or " " in other.value]
            seen.update(AS_SHOWN * is_short_pseudonym(other, sealed_id) + _as_typed(other) for other in others)
    doubted = {each for _, identifiers in _identifiers_in(found.undecided) for each in identifiers if is_own(each)}
    listed = [*(AS_SHOWN + _as_typed(each) for each in sorted(doubted)), *dict(seen.most_common(MOST_ALONGSIDE))]
    return listed, shared


def _identifiers_in(ids: Iterable[UUID]) -> Iterator[tuple[UUID, list[Identifier]]]:
    for sealed in Sealed.objects.filter(id__in=list(ids)[:READ_FOR_OTHERS], size__lt=MIB).iterator(chunk_size=20):
        with suppress(msgspec.DecodeError, UnicodeError, vault.Gone):
            yield sealed.id, [Identifier(*pair) for pair in identifiers_in(vault.unseal(sealed), Policy())]


def _as_typed(identifier: Identifier) -> str:
    return identifier.value if identifier.type == "email" else f"{identifier.type}:{identifier.value}"


def is_stale(preview: Erasure) -> bool:
    if preview.preview is None or seam.now() - preview.created_at > GOOD_FOR:
        return True
    if preview.preview["erasure_counter"] != vault.erasure_counter(preview.project):
        return True
    if preview.of == Erasure.Of.SUBJECT:
        return bool(finding.find(preview, lambda done, of: None, since=preview.created_at).direct)
    # A project that is taking reports would never hold still, and all of it goes whatever has arrived.
    if preview.of == Erasure.Of.PROJECT:
        return False
    return len(finding.find(preview, lambda done, of: None).with_rows) != preview.preview["total"]
