"""Putting payloads in. The order is key, blob, row, so that a crash leaves at worst a key that nothing uses."""

import functools
import io
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any, Unpack
from uuid import UUID

import msgspec
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connections, transaction

from capsules.vault import lineage, lock
from capsules.vault.blobs.storage import sha256_of, spool
from capsules.vault.errors import Gone, Overtaken, Suppressed
from capsules.vault.keystore import keys
from capsules.vault.keystore.rootkey import Keyring
from capsules.vault.lineage import Lineage
from capsules.vault.matching import index
from capsules.vault.matching.decoding import passages
from capsules.vault.matching.subjects import RAW_KIND, Hasher, Identifier, Matcher, Needle, wrongly_turned_away
from capsules.vault.models import KEYS, DataKey, Edge, ProjectMark, Sealed, State, Suppression
from capsules.vault.payloads import cipher
from capsules.vault.payloads.inserting import insert
from faultcap import seam
from faultcap.errors import Refusal
from projects.models import Project

LARGEST_INLINE = 64 * 1024


class Draft:
    """Something to seal. `words` are what a search finds it by; `subjects` are the people it is about."""

    def __init__(
        self, kind: str, value: Any, *, words: str = "", subjects: Iterable[str] = (), **lineage: Unpack[Lineage]
    ) -> None:
        self.kind = kind
        self.value = value
        self.words = words
        self.subjects = list(subjects)
        self.lineage = lineage


@dataclass
class _Pending:
    sealed: Sealed
    key: bytes
    terms: set[int]
    edges: list[Edge]


class _Sealer:
    """A project as it stands: its keys, its erasure counter, and whom it must turn away."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.secret = keys.store_secret()
        self.hasher = Hasher(self.secret, project.pk)
        self.counter = lock.erasure_counter(project)
        erased_at, self.suppressed = _turned_away(self.secret, project.pk, self.counter)
        if erased_at:
            raise Gone("project", State.ERASED, erased_at)

    def prepare(self, draft: Draft, plain: IO[bytes]) -> _Pending | None:
        subjects = {n.digest for subject in draft.subjects for n in self.hasher.needles(Identifier.parse(subject))}
        sealed = Sealed(
            id=seam.new_id(),
            project=self.project,
            kind=draft.kind,
            is_part=bool(draft.lineage.get("part_of")),
            created_at=seam.now(),
            size=plain.seek(0, os.SEEK_END),
        )
        edges = lineage.edges_of(sealed, draft.lineage)
        plain.seek(0)
        if self.suppressed and _names_the_erased(self.suppressed, draft.kind, plain, subjects, edges):
            return None
        plain.seek(0)
        terms = {*index.word_terms(self.secret, self.project.pk, draft.kind, draft.words)}
        terms.update(map(index.subject_term, subjects))
        return _Pending(sealed, os.urandom(32), terms, edges)


def _names_the_erased(erased: Matcher, kind: str, plain: IO[bytes], subjects: set[str], edges: list[Edge]) -> bool:
    if subjects & erased.digests:
        return True
    for digest in erased.found_in(passages(plain)):
        # The text may be there only as the pseudonym of someone whom this is about.
        rivals = [] if kind == RAW_KIND else erased.rivals.get(digest, [])
        if subjects.isdisjoint(rivals) and not index.nearest_declared((edge.parent_id for edge in edges), rivals):
            return True
    return False


@functools.lru_cache(maxsize=64)
def _turned_away(secret: bytes, project_id: UUID, counter: int) -> tuple[datetime | None, Matcher | None]:
    """When the project was erased, and who was erased from it. `counter` moves whenever either changes."""
    erased_at = ProjectMark.objects.filter(pk=project_id).values_list("erased_at", flat=True).first()
    rows = Suppression.objects.filter(project_id=project_id).values_list("erasure_id", "shape", "digest")
    wrong = {each for listed in wrongly_turned_away for each in listed(project_id)} if rows else set()
    needles = [Needle(shape, digest) for erasure, shape, digest in rows if (erasure, digest) not in wrong]
    return erased_at, Matcher(Hasher(secret, project_id), needles) if needles else None


def seal(
    project: Project,
    kind: str,
    value: Any,
    *,
    words: str = "",
    subjects: Iterable[str] = (),
    **lineage: Unpack[Lineage],
) -> Sealed:
    """Seal bytes as they are, and anything else as JSON."""
    (sealed,) = seal_many(project, [Draft(kind, value, words=words, subjects=subjects, **lineage)])
    if sealed is None:
        raise Suppressed
    return sealed


def seal_many(project: Project, drafts: Sequence[Draft]) -> list[Sealed | None]:
    """Seal all in one commit to each database. One that names an erased person comes back as None."""
    payloads = [_encoded(draft.value) for draft in drafts]
    with lock.shared():
        sealer = _Sealer(project)
        prepared = [sealer.prepare(draft, io.BytesIO(payload)) for draft, payload in zip(drafts, payloads, strict=True)]
        pending = [item for item in prepared if item]
        if edges := [edge for item in pending for edge in item.edges]:
            lineage.require_parents(edges)
        _store_keys(pending)
        for item, payload in zip(prepared, payloads, strict=True):
            if item:
                _place(item.sealed, io.BytesIO(cipher.encrypt(item.key, item.sealed.context, payload)))
        _store_rows(pending)
    return [item.sealed if item else None for item in prepared]


def seal_file(
    project: Project,
    kind: str,
    file: IO[bytes],
    *,
    words: str = "",
    subjects: Iterable[str] = (),
    **edges: Unpack[Lineage],
) -> Sealed:
    """Seal a whole file of any size, holding no lock while it is read."""
    with ExitStack() as stack:
        if not file.seekable():
            source, file = file, stack.enter_context(spool())
            shutil.copyfileobj(source, file)
        file.seek(0)
        sealer = _Sealer(project)
        item = sealer.prepare(Draft(kind, None, words=words, subjects=subjects, **edges), file)
        if item is None:
            raise Suppressed
        ciphertext = stack.enter_context(spool())
        for chunk in cipher.encrypt_stream(item.key, item.sealed.context, file):
            ciphertext.write(chunk)
        with lock.shared():
            _store_keys([item])
        _place(item.sealed, ciphertext)
        with lock.shared():
            # An erasure destroys any key that has no row yet, since it cannot search that key's payload.
            if (
                lock.erasure_counter(project) != sealer.counter
                or not DataKey.objects.filter(id=item.sealed.id).exists()
            ):
                raise Overtaken
            lineage.require_parents(item.edges)
            _store_rows([item])
    return item.sealed


def _encoded(value: Any) -> bytes:
    try:
        return value if isinstance(value, bytes) else msgspec.json.encode(value)
    except UnicodeEncodeError:
        raise Refusal("The text holds half of a surrogate pair. Send valid Unicode.", code="invalid_text") from None


def _store_keys(pending: list[_Pending]) -> None:
    """Plain SQL: a model instance for each key and each word would cost more than all the rest of sealing."""
    keyring, terms = Keyring(), []
    with transaction.atomic(using=KEYS), connections[KEYS].cursor() as cursor:
        for item in pending:
            cursor.execute(
                "INSERT INTO capsules_datakey (id, project_id, wrapped) VALUES (%s, %s, %s) RETURNING serial",
                [item.sealed.id.hex, item.sealed.project_id.hex, keyring.wrap(item.key)],
            )
            (serial,) = cursor.fetchone()
            terms += [(term, serial) for term in item.terms]
        if terms:
            cursor.executemany("INSERT INTO capsules_term (digest, serial) VALUES (%s, %s)", terms)


def _place(sealed: Sealed, ciphertext: IO[bytes]) -> None:
    sealed.digest = sha256_of(ciphertext)
    fits = ciphertext.seek(0, os.SEEK_END) <= LARGEST_INLINE
    ciphertext.seek(0)
    if fits:
        sealed.inline = ciphertext.read()
    else:
        default_storage.save(sealed.blob_name, File(ciphertext))


def _store_rows(pending: list[_Pending]) -> None:
    insert([item.sealed for item in pending])
    if edges := [edge for item in pending for edge in item.edges]:
        Edge.objects.bulk_create(edges)
