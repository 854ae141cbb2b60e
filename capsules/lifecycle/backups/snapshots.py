"""Taking snapshots: the main database and its blobs, without a single key."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO
from uuid import UUID

from django.apps import apps
from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import router, transaction
from django.db.models import Model

from capsules import jobs
from capsules.jobs.models import Job
from capsules.lifecycle.backups import archive, outputs
from capsules.lifecycle.backups.models import Snapshot
from capsules.vault.blobs.storage import sha256_of, spool
from capsules.vault.errors import Corrupt
from capsules.vault.models import DataKey, Sealed
from capsules.vault.payloads import cipher
from capsules.vault.removals import log
from faultcap import seam
from projects.models import Actor, Role

JOB = "snapshot"


@dataclass(frozen=True)
class Taken:
    snapshot: Snapshot
    missing_blobs: list[str]
    """Those that should have been there and were not. With any, the snapshot is incomplete."""


def main_models() -> list[type[Model]]:
    models = apps.get_models(include_auto_created=True)
    return [model for model in models if not model._meta.proxy and router.db_for_write(model) == "default"]


def kept_models() -> list[type[Model]]:
    # A restore must not sign anyone back in.
    return [model for model in main_models() if model._meta.label != "sessions.Session"]


def take(out: Path | None = None) -> Taken:
    """Write a snapshot to a new file, or with none to blob storage."""
    if out:
        with outputs.new_file(out) as file:
            taken = _write(file)
        taken.snapshot.location, taken.snapshot.in_blob_storage = str(out.resolve()), False
        outputs.add_to_catalog(taken.snapshot)
    else:
        with spool() as file:
            taken = _write(file)
            taken.snapshot.location = default_storage.save(f"snapshots/{taken.snapshot.id}.snapshot", File(file))
        taken.snapshot.in_blob_storage = True
        taken.snapshot.save()
    return taken


def _write(file: IO[bytes]) -> Taken:
    with archive.writing(file, "snapshot") as writer:
        with archive.one_moment("default"):
            writer.header.log_position = log.applied_to_main()
            for model in kept_models():
                writer.add_table(model)
            in_blobs = list(Sealed.objects.keyed().filter(inline=None).only("id"))
        missing = [sealed.blob_name for sealed in in_blobs if not _add_blob(writer, sealed)]
    header = writer.header
    snapshot = Snapshot(id=header.id, taken_at=header.taken_at, log_position=header.log_position)
    snapshot.sha256 = sha256_of(file)
    snapshot.size = file.tell()
    file.seek(0)
    return Taken(snapshot, missing)


def _add_blob(writer: archive.Writer, sealed: Sealed) -> bool:
    try:
        blob = default_storage.open(sealed.blob_name)
    except FileNotFoundError:
        # Destroyed since the tables were read, in which case a restore would only destroy it again.
        return not DataKey.objects.filter(id=sealed.id).exists()
    with blob:
        writer.add(sealed.blob_name, blob.chunks(cipher.CHUNK))
    return True


def opened(name: str) -> IO[bytes]:
    """By path, or by its id in the catalog."""
    try:
        listed = Snapshot.objects.filter(id=UUID(name), removed_at=None).first()
    except ValueError:
        listed = None
    if listed and listed.in_blob_storage and default_storage.exists(listed.location):
        return default_storage.open(listed.location)
    return archive.opened(Path(listed.location if listed else name))


def is_due() -> bool:
    hours = settings.FAULTCAP_SNAPSHOT_HOURS
    recent = Snapshot.objects.filter(in_blob_storage=True, taken_at__gt=seam.now() - timedelta(hours=hours))
    return hours > 0 and not recent.exists() and Sealed.objects.exists()


def prune() -> None:
    """Remove the oldest snapshots from blob storage. The catalog keeps them, since copies may exist."""
    held = Snapshot.objects.filter(in_blob_storage=True, removed_at=None).order_by("-taken_at")
    for snapshot in list(held[max(settings.FAULTCAP_SNAPSHOTS_KEPT, 1) :]):
        default_storage.delete(snapshot.location)
        snapshot.removed_at = seam.now()
        snapshot.save()


def take_and_prune() -> None:
    taken = take()
    if taken.missing_blobs:
        # An older snapshot may be the only place that still has them.
        raise Corrupt(f"The snapshot lacks {len(taken.missing_blobs)} missing blobs. `faultcap verify` names them.")
    prune()


def on_schedule() -> None:
    if is_due():
        take_and_prune()


def work(attempt: jobs.Attempt) -> None:
    take_and_prune()


@transaction.atomic
def start(*, actor: Actor) -> Job:
    actor.require(Role.ADMIN)
    waiting = Job.objects.filter(project=actor.project, kind=JOB, state=Job.State.QUEUED).first()
    return waiting or jobs.enqueue(JOB, actor=actor)
