"""Replacing the root key, which makes every earlier copy of the key store useless."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import connections, transaction

from capsules import ledger
from capsules.lifecycle.backups import keybackups, outputs
from capsules.lifecycle.backups.models import KeyBackup
from capsules.vault import lock
from capsules.vault.blobs.storage import durable_file
from capsules.vault.keystore import rootkey
from capsules.vault.models import KEYS, DataKey, KeyStoreHead
from capsules.vault.removals import scrubbing
from faultcap import seam
from faultcap.errors import Refusal
from projects.models import Project

KEYS_AT_ONCE = 2000


def _unfinished() -> Path:
    """While a rotation is under way, this file names its backup."""
    return rootkey.path().with_name("root.key.rotation")


def require_ready(out: Path) -> None:
    keybackups.require_outside_home(out)
    outputs.require_free(out)
    if settings.FAULTCAP_ROOT_KEY and len(rootkey.texts()) < 2:
        raise Refusal(
            "The root key comes from FAULTCAP_ROOT_KEY. Make a new one with `openssl rand -hex 32`, restart every "
            "process with FAULTCAP_ROOT_KEY=NEW,OLD, and run this again.",
            code="new_root_key_needed",
        )


def rotate(out: Path) -> KeyBackup:
    require_ready(out)
    with _alone():
        with durable_file(_unfinished()) as note:
            note.write(bytes(out.resolve()))
        return _carry_out(out)


def resume() -> None:
    if _unfinished().exists():
        with _alone():
            if _unfinished().exists():
                out = Path(_unfinished().read_text())
                _carry_out(out.with_stem(f"{out.stem}-{seam.new_id().hex[:8]}") if out.exists() else out)


@contextmanager
def _alone() -> Iterator[None]:
    with rootkey.path().with_name("rotation.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _carry_out(out: Path) -> KeyBackup:
    in_file = not settings.FAULTCAP_ROOT_KEY
    if in_file and len(rootkey.texts()) == 1:
        rootkey.write([rootkey.generate(), *rootkey.texts()])
    with lock.exclusive():
        # Whoever read the root key before it changed has committed by now.
        keyring = rootkey.Keyring()
    _rewrap(keyring)
    backup = keybackups.back_up(out)
    if in_file:
        rootkey.write(rootkey.texts()[:1])
    scrubbing.scrub_keys()
    for project in Project.objects.all():
        ledger.record(project, None, "keys.rotated", backup.id, root_key=keyring.current.hex())
    _unfinished().unlink()
    return backup


def _rewrap(keyring: rootkey.Keyring) -> None:
    after = 0
    rows = DataKey.objects.order_by("serial").values_list("serial", "wrapped")
    while batch := list(rows.filter(serial__gt=after)[:KEYS_AT_ONCE]):
        after = batch[-1][0]
        rewrapped = [(keyring.wrap(keyring.unwrap(wrapped)), serial) for serial, wrapped in batch]
        with transaction.atomic(using=KEYS), connections[KEYS].cursor() as cursor:
            cursor.executemany("UPDATE capsules_datakey SET wrapped = %s WHERE serial = %s", rewrapped)
    KeyStoreHead.objects.update(secret=keyring.wrap(keyring.unwrap(KeyStoreHead.objects.get().secret)))
