"""Checking that a project's ledger and payloads are as they were written."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal
from uuid import UUID

import msgspec

from capsules.audit.rejudging import ReplayReport, verify_replay
from capsules.ledger.models import CHECKPOINT, RESTORED, Checkpoint, LedgerEntry
from capsules.vault.blobs.storage import sha256_of
from capsules.vault.errors import Corrupt, Gone, HeldBack
from capsules.vault.keystore import keys
from capsules.vault.lineage import batches
from capsules.vault.models import DESTROYED, DataKey, KeyStoreHead, Sealed
from capsules.vault.payloads import reading
from capsules.vault.removals import log
from faultcap import seam
from faultcap.signatures import signature_holds
from projects.models import Project

Verdict = Literal["intact", "broken", "nothing_verified"]


class Restore(msgspec.Struct):
    seq: int
    at: datetime
    restored_seq: int
    abandoned_seq: int


class Check(msgspec.Struct):
    checked: int = 0
    broken: int = 0
    first_broken: int | str | None = None
    """An entry's number, or a payload's id."""
    problem: str | None = None

    def fail(self, where: int | UUID | None, problem: str) -> None:
        self.broken += 1
        if self.problem is None:
            self.first_broken, self.problem = str(where) if isinstance(where, UUID) else where, problem

    @property
    def verdict(self) -> Verdict:
        return "broken" if self.broken else "intact" if self.checked else "nothing_verified"


class Report(msgspec.Struct, kw_only=True):
    project: str
    at: datetime
    verdict: Verdict
    intact: bool
    problem: str | None
    last_seq: int
    chain: Check
    restores: list[Restore]
    payloads: Check
    erasure_log: Check
    replay: ReplayReport | None
    """None unless the check was deep."""


def verify(project: Project, *, deep: bool = False, erasure_log: Check | None = None) -> Report:
    chain, restores, last_seq = check_chain(project)
    payloads = check_payloads(project)
    erasure_log = erasure_log or check_erasure_log()
    replay = verify_replay(project) if deep else None
    problems = [check.problem for check in (chain, payloads, erasure_log) if check.problem]
    if replay and replay.verdict == "broken":
        problems.append(replay.summary)
    verdict = Check(chain.checked + payloads.checked, len(problems)).verdict
    return Report(
        project=project.slug,
        at=seam.now(),
        verdict=verdict,
        intact=verdict == "intact",
        problem=next(iter(problems), None),
        last_seq=last_seq,
        chain=chain,
        restores=restores,
        payloads=payloads,
        erasure_log=erasure_log,
        replay=replay,
    )


def _entries(project: Project) -> Iterator[tuple[LedgerEntry, LedgerEntry | None]]:
    """Each entry with the one before it."""
    before = None
    entries = LedgerEntry.objects.filter(project=project).order_by("seq")
    while batch := list((entries.filter(seq__gt=before.seq) if before else entries)[:1000]):
        for entry in batch:
            yield entry, before
            before = entry


def _follows(entry: LedgerEntry, before: LedgerEntry | None) -> bool:
    # A restore skips the numbers of the entries that it abandoned, and links to the restored head.
    in_sequence = entry.action == RESTORED or entry.seq == (before.seq if before else 0) + 1
    return in_sequence and entry.previous == (before.hash if before else "")


def unexplained_gaps(project: Project) -> list[int]:
    return [entry.seq for entry, before in _entries(project) if not _follows(entry, before)]


def check_chain(project: Project) -> tuple[Check, list[Restore], int]:
    # Read first: it only ever trails the ledger, so an entry made meanwhile cannot look like a truncation.
    checkpoint = Checkpoint.objects.filter(pk=project.pk).first()
    public_key = keys.public_key()
    restored = LedgerEntry.objects.filter(project=project, action=RESTORED).order_by("seq")
    genuine = [entry for entry in restored if entry.hash == entry.computed_hash() and entry.is_signed_by(public_key)]
    explained = {seq for entry in genuine for seq in entry.facts.get("explains_gaps_at", ())}
    check, last = Check(), 0
    for entry, before in _entries(project):
        check.checked += 1
        if entry.hash != entry.computed_hash() or not entry.is_signed_by(public_key):
            check.fail(entry.seq, f"Entry {entry.seq} was changed or moved after it was written.")
        elif not _follows(entry, before) and entry.seq not in explained:
            check.fail(last + 1, f"Entry {last + 1} is missing: entry {entry.seq} does not follow the one before it.")
        last = entry.seq
    if checkpoint and not signature_holds(public_key, CHECKPOINT, checkpoint.statement, bytes(checkpoint.signature)):
        check.fail(checkpoint.seq, "The ledger's checkpoint in the key store was changed.")
    elif checkpoint and checkpoint.seq > last:
        check.fail(
            last + 1,
            f"Entry {last + 1} is missing: the ledger once reached entry {checkpoint.seq}. "
            "If you put back a copy of the database, run `faultcap restore --in-place`.",
        )
    restores = [Restore(e.seq, e.at, e.facts["restored_seq"], e.facts["abandoned_seq"]) for e in genuine]
    return check, restores, last


def check_payloads(project: Project) -> Check:
    check = Check()
    rows = Sealed.objects.filter(project=project)
    for batch in reading.with_keys(rows.keyed()):
        for sealed, key in batch:
            try:
                _open_whole(sealed, key)
            except Gone:
                continue
            except Corrupt as damage:
                check.fail(sealed.id, damage.detail)
            check.checked += 1
    for ids in batches(rows.filter(state__in=DESTROYED).values_list("id", flat=True).iterator()):
        for key_id in DataKey.objects.filter(id__in=ids).values_list("id", flat=True):
            check.fail(key_id, f"Payload {key_id} is marked as destroyed, but its key still exists.")
    _check_commitments(project, check)
    return check


def _open_whole(sealed: Sealed, key: bytes | None) -> None:
    if sealed.held_back_by:
        raise HeldBack(sealed.kind, sealed.id)
    for _ in reading.plaintext(sealed, key):
        pass
    with reading.ciphertext(sealed) as file:
        if sha256_of(file) != sealed.digest:
            raise Corrupt(f"The content of {sealed.kind} {sealed.id} does not have the digest it was sealed with.")


def _check_commitments(project: Project, check: Check) -> None:
    committed = LedgerEntry.objects.filter(project=project, sealed_id__isnull=False).order_by("seq")
    for entries in batches(committed.values_list("seq", "sealed_id", "sealed_digest").iterator()):
        ids = [sealed_id for _, sealed_id, _ in entries if sealed_id]
        digests = dict(Sealed.objects.filter(id__in=ids).values_list("id", "digest"))
        keyed = set(DataKey.objects.filter(id__in=ids).values_list("id", flat=True))
        for seq, sealed_id, digest in entries:
            if sealed_id and sealed_id in keyed and digests.get(sealed_id) != digest:
                check.fail(sealed_id, f"Payload {sealed_id} is missing, or is not the one that entry {seq} names.")


def check_erasure_log() -> Check:
    check = Check()
    try:
        keys.store_secret()
        log.require_length(KeyStoreHead.objects.get().applied)
        for _ in log.following(0, ""):
            check.checked += 1
    except Corrupt as damage:
        check.fail(None, damage.detail)
    return check
