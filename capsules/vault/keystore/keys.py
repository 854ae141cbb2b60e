"""The keys that seal nothing: for signing, and per project for digests and pseudonyms."""

import base64
import functools
import hmac
import os
from uuid import UUID

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.db import connections, transaction

from capsules.vault import lock
from capsules.vault.errors import Corrupt
from capsules.vault.keystore import rootkey
from capsules.vault.models import KEYS, DataKey, KeyStoreHead, Sealed
from faultcap import seam
from faultcap.signatures import message
from projects.home import secret_file
from projects.models import Project

PSEUDONYM_KEY = 40
FORMAT_1_PSEUDONYM_KEY = 32
"""A key's length in bytes tells erasure whether a project can hold the pseudonyms that format 1 made."""


def store_secret() -> bytes:
    # Plain SQL, since every report asks several times and building the query costs more than running it.
    with connections[KEYS].cursor() as cursor:
        cursor.execute("SELECT secret FROM capsules_keystorehead")
        row = cursor.fetchone()
    wrapped = row[0] if row else _found_key_store().secret
    return _unwrapped(bytes(wrapped), tuple(rootkey.texts()))


@functools.lru_cache(maxsize=64)
def _unwrapped(secret: bytes, root_keys: tuple[str, ...]) -> bytes:
    """Remembered only while the root keys stay the same."""
    return rootkey.Keyring().unwrap(secret)


def _found_key_store() -> KeyStoreHead:
    with transaction.atomic(using=KEYS):
        if head := KeyStoreHead.objects.first():
            return head
        if Sealed.objects.exists():
            raise Corrupt(
                "The main database holds sealed content but the key store is empty. "
                "Bring the keys back with `faultcap keys restore`.",
                code="no_key_store",
            )
        if not rootkey.texts():
            secret_file(rootkey.path())
        return KeyStoreHead.objects.get_or_create(pk=1, defaults={"secret": rootkey.Keyring().wrap(os.urandom(32))})[0]


def derive(secret: bytes, purpose: str, project_id: UUID | None = None) -> bytes:
    return hmac.digest(secret, f"{purpose}/{project_id or ''}".encode(), "sha256")


def keyed_digest(project: Project, purpose: str, content: str | bytes) -> str:
    """A digest that is equal for equal content, but confirms no guess to someone without the keys."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hmac.digest(derive(store_secret(), f"digest/{purpose}", project.pk), data, "sha256").hex()


def pseudonym_key(project: Project) -> bytes:
    return pseudonym_keys(project)[0]


def pseudonym_keys(project: Project) -> list[bytes]:
    """The one in use, then any that a key backup brought back after it was lost and replaced."""
    if found := _stored_pseudonym_keys(project):
        return found
    store_secret()
    with lock.in_turn(f"pseudonyms/{project.pk}"):
        if not _stored_pseudonym_keys(project):
            wrapped = rootkey.Keyring().wrap(os.urandom(PSEUDONYM_KEY))
            DataKey.objects.create(id=seam.new_id(), project_id=project.pk, wrapped=wrapped, makes_pseudonyms=True)
        return _stored_pseudonym_keys(project)


def _stored_pseudonym_keys(project: Project) -> list[bytes]:
    with connections[KEYS].cursor() as cursor:
        cursor.execute(
            "SELECT serial, wrapped FROM capsules_datakey WHERE project_id = %s AND makes_pseudonyms", [project.pk.hex]
        )
        rows = sorted((serial, bytes(wrapped)) for serial, wrapped in cursor.fetchall())
    return [_unwrapped(wrapped, tuple(rootkey.texts())) for _, wrapped in rows]


def _signing_key(secret: bytes | None = None) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(derive(secret or store_secret(), "signing"))


def public_key(secret: bytes | None = None) -> str:
    """The store's identity. It stays the same through rotations and restores."""
    return base64.b64encode(_signing_key(secret).public_key().public_bytes_raw()).decode()


def sign(purpose: str, data: bytes) -> bytes:
    return _signing_key().sign(message(purpose, data))
