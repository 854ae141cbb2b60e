"""The erasure log: signed, chained, append-only, and kept in blob storage, where no restore rolls it back."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

import msgspec
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from capsules.vault import keys
from capsules.vault.errors import Corrupt
from capsules.vault.storage import UNFINISHED, blobs_under
from capsules.vault.subjects import Needle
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
