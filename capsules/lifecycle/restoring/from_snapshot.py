"""Restoring a snapshot. The rows are replaced and the erasure log applied in one transaction,
so nothing erased is ever served, and a restore that is cut short changes nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.contrib.sessions.models import Session
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management.color import no_style
from django.db import connection, connections

from capsules.audit import verifying
from capsules.ledger import chain
from capsules.lifecycle.backups import archive, upgrading
from capsules.lifecycle.backups.snapshots import kept_models, main_models, opened
from capsules.lifecycle.erasure.running import finish_outstanding
from capsules.vault import lock
from capsules.vault.keystore import keys
from capsules.vault.models import KeyStoreHead
from capsules.vault.removals import log, sweeping
from projects.models import Project


@contextmanager
def checked(name: str, public_key: str | None = None) -> Iterator[archive.Reader]:
    """Open a snapshot, by path or by its id in the catalog, if it is whole and was taken from this store."""
    with opened(name) as file, archive.reading(file, name, "snapshot") as snapshot:
        if public_key is None and not KeyStoreHead.objects.exists():
            raise snapshot.refusal("there is no key store here to open it with. Add --keys and a key backup.")
        if snapshot.header.public_key != (public_key or keys.public_key()):
            raise snapshot.refusal("it is another store's. It needs that store's key backup and root key.")
        yield snapshot


def require_whole(path: str | Path, purpose: archive.Purpose) -> None:
    """The check that needs no store, so that none is made or migrated for a file that is no use."""
    with archive.opened(Path(path)) as file, archive.reading(file, str(path), purpose):
        pass


def restore(snapshot: archive.Reader) -> None:
    header = snapshot.header
    log.require_length(max(header.log_position, KeyStoreHead.objects.get().applied))
    _restore_blobs(snapshot)
    with upgrading.upgraded(snapshot, "default", kept_models()), lock.exclusive():
        _replace_rows(snapshot)
        sweeping.spare_present_keys()
        for project in Project.objects.all():
            chain.open_epoch(project, snapshot=str(header.id))
        log.catch_up()
    finish_outstanding()


def restore_in_place() -> None:
    """Take up a main database that was put back by other means, such as a file copy or pg_restore."""
    keys.store_secret()
    log.require_length(KeyStoreHead.objects.get().applied)
    with lock.exclusive():
        sweeping.spare_present_keys()
        log.catch_up()
        for project in Project.objects.all():
            chain.open_epoch(project, explains_gaps_at=verifying.unexplained_gaps(project))
    finish_outstanding()


def _restore_blobs(snapshot: archive.Reader) -> None:
    for name in snapshot.names_under("sealed"):
        with snapshot.open(name) as blob:
            content = File(blob)
            content.size = snapshot.archive.getinfo(name).file_size
            default_storage.save(name, content)


def _replace_rows(snapshot: archive.Reader) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            tables = [connection.ops.quote_name(model._meta.db_table) for model in main_models()]
            cursor.execute(f"LOCK TABLE {', '.join(tables)} IN EXCLUSIVE MODE")
        Session.objects.all().delete()
        snapshot.load(connections["default"], kept_models())
        for statement in connection.ops.sequence_reset_sql(no_style(), main_models()):
            cursor.execute(statement)
