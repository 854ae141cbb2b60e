"""Taking payloads out."""

import io
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO, Any, NoReturn, TypeVar, overload
from uuid import UUID

import msgspec
from cryptography.exceptions import InvalidTag
from django.core.files.storage import default_storage
from django.db.models import QuerySet

from capsules.vault.errors import Corrupt, Gone, HeldBack, Missing
from capsules.vault.keystore.rootkey import Keyring
from capsules.vault.lineage import among, batches
from capsules.vault.models import DESTROYED, DataKey, Sealed, State
from capsules.vault.payloads import cipher
from capsules.vault.removals import log

T = TypeVar("T")
R = TypeVar("R")
KEYS_AT_ONCE = 10_000
ROWS_AT_ONCE = 250


def require(*sealeds: Sealed) -> None:
    for sealed in sealeds:
        if not sealed.is_live:
            raise Gone(sealed.kind, sealed.state, sealed.changed_at)
        if sealed.held_back_by:
            raise HeldBack(sealed.kind, sealed.id)


@overload
def unseal(sealed: Sealed, as_type: type[T]) -> T: ...
@overload
def unseal(sealed: Sealed, as_type: Any = Any) -> Any: ...
def unseal(sealed: Sealed, as_type: Any = Any) -> Any:
    return _decoded(b"".join(stream(sealed)), as_type)


@overload
def unseal_many(sealeds: Iterable[Sealed | None], as_type: type[T]) -> dict[UUID, T]: ...
@overload
def unseal_many(sealeds: Iterable[Sealed | None], as_type: Any = Any) -> dict[UUID, Any]: ...
def unseal_many(sealeds: Iterable[Sealed | None], as_type: Any = Any) -> dict[UUID, Any]:
    """The values by sealed id, in one query. What is gone is left out."""
    live = {sealed.id: sealed for sealed in sealeds if sealed and sealed.is_live}
    # Not left out: callers would take it for gone, and go on without a rule or a case that still exists.
    require(*live.values())
    found = keys_of(live)
    values = {}
    for sealed in live.values():
        try:
            values[sealed.id] = _decoded(b"".join(plaintext(sealed, found.get(sealed.id))), as_type)
        except Gone:
            continue
    return values


def unseal_ids(ids: Iterable[UUID], as_type: type[T]) -> dict[UUID, T]:
    """For showing or searching many: what is gone or held back is left out."""
    rows = Sealed.objects.filter(held_back_by__isnull=True)
    return unseal_many([row for batch in batches(ids) for row in rows.filter(id__in=among(batch))], as_type)


def unsealed(field: str, as_type: type[T]) -> "cached_property[T]":
    """A model's property: the value of one of its sealed fields, read when it is first asked for."""
    return cached_property(lambda row: unseal(getattr(row, field), as_type))


def with_contents(rows: Iterable[R], as_type: type[T]) -> list[tuple[R, T]]:
    """Each row with its `content`, in one query. A row whose content is gone is left out."""
    listed: list[Any] = list(rows)
    values = unseal_many((row.content for row in listed), as_type)
    return [(row, values[row.content_id]) for row in listed if row.content_id in values]


def stream(sealed: Sealed) -> Iterator[bytes]:
    require(sealed)
    return plaintext(sealed, keys_of([sealed.id]).get(sealed.id))


def _decoded(data: bytes, as_type: Any) -> Any:
    return data if as_type is bytes else msgspec.json.decode(data, type=as_type)


def keys_of(ids: Iterable[UUID]) -> dict[UUID, bytes]:
    rows = DataKey.objects.values_list("id", "wrapped")
    wrapped = [row for batch in batches(ids, KEYS_AT_ONCE) for row in rows.filter(id__in=among(batch))]
    if not wrapped:
        return {}
    keyring = Keyring()
    return {key_id: keyring.unwrap(key) for key_id, key in wrapped}


def with_keys(rows: QuerySet[Sealed]) -> Iterator[list[tuple[Sealed, bytes | None]]]:
    """Every row with its key, oldest first within a kind, in batches that fit in memory."""
    for kind in list(rows.order_by("kind").values_list("kind", flat=True).distinct()):
        of_kind = rows.filter(kind=kind).order_by("created_at", "id")
        batch = list(of_kind[:ROWS_AT_ONCE])
        while batch:
            found = keys_of(sealed.id for sealed in batch)
            yield [(sealed, found.get(sealed.id)) for sealed in batch]
            at, last = batch[-1].created_at, batch[-1].id
            batch = list(of_kind.filter(created_at__gte=at).exclude(created_at=at, id__lte=last)[:ROWS_AT_ONCE])


def ciphertext(sealed: Sealed) -> IO[bytes]:
    if sealed.inline is not None:
        return io.BytesIO(sealed.inline)
    try:
        return default_storage.open(sealed.blob_name)
    except FileNotFoundError:
        _explain_loss(sealed, "blob", "Restore a snapshot that holds it.")


def plaintext(sealed: Sealed, key: bytes | None) -> Iterator[bytes]:
    """The payload whatever its state, for erasure and verification. Features call `stream`."""
    if key is None:
        _explain_loss(sealed, "key", "Restore a later backup of the key store.")
    return _decrypted(sealed, key, ciphertext(sealed))


def _decrypted(sealed: Sealed, key: bytes, source: IO[bytes]) -> Iterator[bytes]:
    with source:
        try:
            yield from cipher.decrypt_stream(key, sealed.context, source)
        except InvalidTag:
            raise Corrupt(
                f"The content of {sealed.kind} {sealed.id} is not what was sealed. Restore a snapshot that holds it."
            ) from None


def _explain_loss(sealed: Sealed, what: str, remedy: str) -> NoReturn:
    """The row may be a moment, or a restore, behind the erasure log. If the log is silent, it is corruption."""
    log.catch_up()
    if entry := next((each for each in log.pending() if each.action in DESTROYED and sealed.id in each.ids), None):
        raise Gone(sealed.kind, entry.action, entry.at)
    state, at = Sealed.objects.filter(id=sealed.id).values_list("state", "changed_at").first() or (State.DELETED, None)
    if state in DESTROYED:
        raise Gone(sealed.kind, state, at)
    raise Missing(f"The {what} of {sealed.kind} {sealed.id} is missing, and was never destroyed. {remedy}")
