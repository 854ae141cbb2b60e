"""The signed receipt. It names no subject, and says what is out of reach as plainly as what is gone."""

import base64
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

import msgspec

from capsules.ledger.models import LedgerEntry
from capsules.lifecycle.backups.models import KeyBackup, Snapshot
from capsules.lifecycle.erasure.finding import Found
from capsules.lifecycle.erasure.models import Erasure
from capsules.vault.keystore import keys, rootkey
from capsules.vault.models import Sealed, State
from faultcap import seam, signatures

NOTHING = "nothing found"
UNDECIDED = "a pseudonym of this person in them may be the real identifier of someone else"
LOOKALIKES = "the identifier in them is the pseudonym of someone else"


class IdentifierResult(msgspec.Struct):
    type: str
    records: int
    result: str


class StoreResult(msgspec.Struct):
    store: str
    result: str


class Copy(msgspec.Struct):
    id: UUID
    taken_at: datetime


class Export(msgspec.Struct):
    action: str
    object: str
    actor: UUID
    at: datetime


class Receipt(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    id: UUID
    project: str
    of: str
    capsule: UUID | None
    asked_by: UUID
    """The id of the member or token. A name could be the subject's own."""
    begun_at: datetime
    finished_at: datetime
    total: int
    counts: dict[str, int]
    identifiers: list[IdentifierResult]
    stores: list[StoreResult]
    snapshots: list[Copy]
    """Those that held something now unreadable."""
    key_backups: list[Copy]
    """Those that the root key still opens."""
    exports: list[Export]
    undecided: list[UUID] = []
    """Payloads that stay, since nothing shows whether they are about the subject or about someone else."""
    remains: list[str]
    public_key: str
    signature: str = ""


def signed(erasure: Erasure, last_search: Found) -> dict[str, Any]:
    counts, found = erasure.tally.get("kinds", {}), erasure.tally.get("types", {})
    oldest = erasure.tally.get("oldest")
    since = held_since(erasure, oldest and datetime.fromisoformat(oldest), erasure.tally.get("rowless", 0))
    root_keys = [root.hex() for root in rootkey.Keyring().keys]
    receipt = Receipt(
        id=erasure.id,
        project=erasure.project.slug,
        of=erasure.of,
        capsule=erasure.capsule_id,
        asked_by=erasure.actor_id,
        begun_at=erasure.created_at,
        finished_at=seam.now(),
        total=sum(counts.values()),
        counts=counts,
        identifiers=[
            IdentifierResult(name, found.get(name, 0), "erased" if found.get(name) else NOTHING)
            for name in dict.fromkeys(sought["type"] for sought in erasure.sought)
        ],
        stores=[],
        snapshots=_copies(Snapshot.objects.filter(taken_at__gte=since)),
        key_backups=_copies(KeyBackup.objects.filter(taken_at__gte=since, root_key_id__in=root_keys)),
        exports=_exports(erasure),
        undecided=sorted(last_search.undecided),
        remains=[],
        public_key=keys.public_key(),
    )
    receipt.stores, receipt.remains = _stores(receipt, erasure, last_search), _remains(receipt)
    document = msgspec.json.decode(msgspec.json.encode(receipt))
    signature = keys.sign(signatures.RECEIPT, signatures.signed_part(document))
    return document | {"signature": base64.b64encode(signature).decode()}


def held_since(erasure: Erasure, oldest: datetime | None, keys_without_rows: int) -> datetime:
    """No copy made before this holds anything that the erasure takes."""
    return erasure.project.created_at if keys_without_rows else oldest or seam.now()


def _copies(rows: Any) -> list[Copy]:
    return [Copy(row.id, row.taken_at) for row in rows.order_by("taken_at")]


def _exports(erasure: Erasure) -> list[Export]:
    erased = Sealed.objects.filter(project=erasure.project_id, state=State.ERASED, changed_at__gte=erasure.created_at)
    entries = LedgerEntry.objects.filter(project=erasure.project_id, action__endswith=".exported", sealed_id__in=erased)
    return [Export(entry.action, entry.object_id, entry.actor_id, entry.at) for entry in entries.order_by("seq")]


def _stores(receipt: Receipt, erasure: Erasure, last_search: Found) -> list[StoreResult]:
    rowless, unsearchable = erasure.tally.get("rowless", 0), erasure.tally.get("unsearchable", 0)
    results = {
        "Key store": _count(receipt.total + rowless, "key", "destroyed, with the index entries"),
        "Database and blobs": _count(receipt.total, "payload", "deleted"),
        "Snapshots": _count(len(receipt.snapshots), "snapshot", "can no longer show them"),
    }
    if rowless:
        results["Keys with no row"] = _count(rowless, "key", "destroyed, since what they open could not be searched")
    if unsearchable:
        results["Unsearchable payloads"] = _count(unsearchable, "payload", "damaged or too large, and so destroyed")
    if held_back := len(last_search.held_back):
        results["Held back"] = _count(
            held_back, "payload", "not searched yet, and unreadable until keys or blobs are restored"
        )
    if erasure.of == Erasure.Of.SUBJECT:
        decided = last_search.searched - len(receipt.undecided) - held_back
        others = "other " if receipt.undecided or held_back else ""
        results["Final search"] = f"{NOTHING} in the {decided:,} {others}payloads that remain"
    if receipt.undecided:
        results["Undecided"] = _count(len(receipt.undecided), "payload", f"kept: {UNDECIDED}")
    if last_search.lookalikes:
        results["Other people's pseudonyms"] = _count(len(last_search.lookalikes), "payload", f"kept: {LOOKALIKES}")
    return [StoreResult(store, result) for store, result in results.items()]


def _count(number: int, noun: str, outcome: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'} {outcome}" if number else NOTHING


def _remains(receipt: Receipt) -> list[str]:
    remains = ["Ids, kinds, counts and times remain, in the ledger and the erasure log. They hold no content."]
    if receipt.of == Erasure.Of.SUBJECT:
        remains.append("Keyed hashes of the identifiers remain, with their lengths, to turn later reports away.")
    remains.append(
        f"Copies of the key store made before now (key backups in the catalog: {len(receipt.key_backups)}; also file "
        "copies and PostgreSQL's WAL) still hold the destroyed keys. Rotating the root key makes them useless."
    )
    remains.append(
        f"Whatever left the store earlier is out of reach (exports in the ledger: {len(receipt.exports)}), "
        "as are the systems that sent the reports."
    )
    return remains
