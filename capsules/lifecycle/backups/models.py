"""The catalogs. They are in the key store, so that a restore does not forget the snapshots taken since."""

from django.db import models

from capsules.vault.keystore.rootkey import Keyring
from capsules.vault.models import KeyStoreRow


class Snapshot(KeyStoreRow):
    id = models.UUIDField(primary_key=True)
    taken_at = models.DateTimeField(db_index=True)
    location = models.TextField(db_comment="A path chosen by the operator, or a name in blob storage.")
    in_blob_storage = models.BooleanField()
    size = models.BigIntegerField()
    sha256 = models.CharField(max_length=64, db_comment="Of the file.")
    log_position = models.BigIntegerField()
    removed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Snapshot {self.id}"


class KeyBackup(KeyStoreRow):
    id = models.UUIDField(primary_key=True)
    taken_at = models.DateTimeField()
    location = models.TextField(db_comment="A path chosen by the operator.")
    root_key_id = models.SlugField(db_index=False)

    @property
    def opens(self) -> bool:
        return bytes.fromhex(self.root_key_id) in Keyring().keys
