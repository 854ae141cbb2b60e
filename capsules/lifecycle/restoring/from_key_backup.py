"""Restoring the key store. Keys are only ever added, and then the whole erasure log is applied again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from capsules.ledger.models import LedgerEntry
from capsules.lifecycle.backups import archive, upgrading
from capsules.lifecycle.backups.keybackups import CATALOGS, TABLES, catalog_row
from capsules.lifecycle.backups.models import KeyBackup
from capsules.lifecycle.erasure.running import finish_outstanding
from capsules.vault import lock
from capsules.vault.errors import Corrupt
from capsules.vault.keystore import keys, rootkey
from capsules.vault.lineage import batches
from capsules.vault.models import KEYS, DataKey, KeyStoreHead, ProjectMark, Sealed, Suppression, Term
from capsules.vault.removals import log, scrubbing, sweeping


@contextmanager
def checked(path: Path) -> Iterator[archive.Reader]:
    """Open a key backup, if it is whole, the root key opens it, and it is this store's or the store is empty."""
    with (
        archive.opened(path) as file,
        archive.reading(file, str(path), "key backup") as backup,
        upgrading.upgraded(backup, KEYS, TABLES),
    ):
        public_key = backup.header.public_key
        try:
            opens = keys.public_key(_secret_of(backup)) == public_key
        except Corrupt:
            opens = False
        if not opens:
            raise backup.refusal(
                f"it needs the root key that its store had when it was taken, in {rootkey.path()} or "
                "FAULTCAP_ROOT_KEY. A backup from before a rotation can never be opened again."
            )
        if not _belongs_here(public_key):
            raise backup.refusal("it is another store's. Restore it into an empty home folder.")
        for name in backup.names_under(log.FOLDER):
            if default_storage.exists(name) and default_storage.open(name).read() != backup.open(name).read():
                raise backup.refusal(f"its {name} differs from this store's. Move this store's aside if it is damaged.")
        yield backup


def _secret_of(backup: archive.Reader) -> bytes:
    (head,) = backup.rows(KeyStoreHead)
    return rootkey.Keyring().unwrap(head["secret"])


def _belongs_here(public_key: str) -> bool:
    if entry := LedgerEntry.objects.first():
        return entry.is_signed_by(public_key)
    in_use = KeyStoreHead.objects.exists() and (DataKey.objects.exists() or Sealed.objects.exists() or log.length())
    return not in_use or keys.public_key() == public_key


def restore(backup: archive.Reader) -> int:
    """Add the keys that the store lacks, then destroy again all that the log names. Gives the number gained."""
    for name in backup.names_under(log.FOLDER):
        if not default_storage.exists(name):
            default_storage.save(name, ContentFile(backup.open(name).read()))
    head = KeyStoreHead.objects.first()
    log.require_length(head.applied if head else 0)
    with lock.exclusive(), transaction.atomic(using=KEYS):
        before = DataKey.objects.count()
        keyring = rootkey.Keyring()
        from_the_start = {"secret": keyring.wrap(_secret_of(backup)), "applied": 0, "applied_hash": "", "scrubbed": 0}
        KeyStoreHead.objects.update_or_create(pk=1, defaults=from_the_start)
        _add_keys(backup, keyring)
        for model in CATALOGS:
            rows = (model(**row) for row in backup.rows(model))
            model.objects.bulk_create(rows, batch_size=200, ignore_conflicts=True)  # type: ignore[arg-type]
        (head_row,) = backup.rows(KeyStoreHead)
        itself = catalog_row(backup.header, Path(backup.source), bytes(head_row["secret"][: rootkey.ID_BYTES]).hex())
        KeyBackup.objects.bulk_create([itself], ignore_conflicts=True)
        ProjectMark.objects.all().delete()
        Suppression.objects.all().delete()
        log.caught_up_head()
        sweeping.spare_present_keys()
        gained = DataKey.objects.count() - before
    log.catch_up()
    finish_outstanding()
    scrubbing.scrub_keys()
    return max(gained, 0)


def _add_keys(backup: archive.Reader, keyring: rootkey.Keyring) -> None:
    serials = {}
    for rows in batches(backup.rows(DataKey)):
        held = set(DataKey.objects.filter(id__in=[row["id"] for row in rows]).values_list("id", flat=True))
        lacking = [row for row in rows if row["id"] not in held]
        added = DataKey.objects.bulk_create(
            DataKey(**row | {"serial": None, "wrapped": keyring.wrap(keyring.unwrap(row["wrapped"]))})
            for row in lacking
        )
        serials.update({row["serial"]: key.serial for row, key in zip(lacking, added, strict=True)})
    for terms in batches(row for row in backup.rows(Term) if row["serial"] in serials):
        Term.objects.bulk_create(Term(digest=term["digest"], serial=serials[term["serial"]]) for term in terms)
