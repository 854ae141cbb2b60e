"""Backing up the key store. A backup holds the wrapped keys and the erasure log, not the root key."""

from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.db.models import Max

from capsules.ledger.models import Checkpoint
from capsules.lifecycle.backups import archive, outputs
from capsules.lifecycle.backups.models import KeyBackup, Snapshot
from capsules.vault.keystore import rootkey
from capsules.vault.models import KEYS, DataKey, KeyStoreHead, Term
from capsules.vault.removals import log
from faultcap.errors import Refusal

CATALOGS = (Checkpoint, Snapshot, KeyBackup)
TABLES = (KeyStoreHead, DataKey, Term, *CATALOGS)


def require_outside_home(out: Path) -> None:
    if out.resolve().is_relative_to(Path(settings.FAULTCAP_HOME).resolve()):
        raise Refusal(
            f"{out} is in the home folder, where it would keep destroyed keys beside the root key that opens them. "
            "Give --out a path elsewhere.",
            code="backup_in_home",
        )


def back_up(out: Path) -> KeyBackup:
    require_outside_home(out)
    with outputs.new_file(out) as file, archive.writing(file, "key backup") as writer:
        with archive.one_moment(KEYS):
            root_key_id = bytes(KeyStoreHead.objects.get().secret[: rootkey.ID_BYTES]).hex()
            for model in TABLES:
                writer.add_table(model)
        writer.header.log_position = log.length()
        for name in map(log.name_of, range(1, writer.header.log_position + 1)):
            with default_storage.open(name) as entry:
                writer.add(name, entry.chunks(), compress=True)
    backup = catalog_row(writer.header, out, root_key_id)
    outputs.add_to_catalog(backup)
    return backup


def catalog_row(header: archive.Header, path: Path, root_key_id: str) -> KeyBackup:
    return KeyBackup(id=header.id, taken_at=header.taken_at, location=str(path.resolve()), root_key_id=root_key_id)


def warning() -> str | None:
    """What a restore of the newest snapshot would lack."""
    backed_up = KeyBackup.objects.aggregate(last=Max("taken_at"))["last"]
    taken = Snapshot.objects.filter(removed_at=None).aggregate(last=Max("taken_at"))["last"]
    if not backed_up:
        return "The key store has no backup, and no snapshot can be read without it."
    if taken and backed_up < taken:
        return (
            f"The newest key backup ({backed_up:%Y-%m-%d %H:%M} UTC) is older than the newest snapshot "
            f"({taken:%Y-%m-%d %H:%M} UTC). If the key store is lost, so is all that was stored since that backup."
        )
    return None
