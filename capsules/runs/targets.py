"""Registered targets. They hold commands, so only the host's command line registers one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from capsules import ledger, vault
from capsules.jobs.scratch import scratch_folder
from capsules.runs import target_files
from capsules.runs.models import RegisteredTarget, target_packed
from faultcap.errors import Refusal
from faultcap.spec.target import TargetFile
from projects.actors.members import lock_project
from projects.models import Actor, Project


def register_target(target_file: TargetFile, *, actor: Actor) -> RegisteredTarget:
    """Registering what has not changed gives the version that is there."""
    actor.require_operator("A target holds commands, so it is registered only with `faultcap target add`.")
    project, target = actor.project, target_file.target
    archive = target_files.pack(target_file, skip=[settings.FAULTCAP_HOME])
    fingerprint = vault.keyed_digest(project, "target", msgspec.json.encode(target) + archive)
    archive = target_files.with_origins(archive, target_file)
    with transaction.atomic():
        lock_project(project)
        target_packed.send(RegisteredTarget, project=project, archive=archive)
        latest = RegisteredTarget.objects.filter(project=project, name=target.name).order_by("version").last()
        if latest and latest.fingerprint == fingerprint and latest.content.is_live:
            return latest
        content = vault.seal(project, "target", target)
        registered = RegisteredTarget.objects.create(
            project=project,
            name=target.name,
            version=latest.version + 1 if latest else 1,
            builds=list(target.builds),
            content=content,
            files=vault.seal(project, "target_files", archive, part_of=content),
            fingerprint=fingerprint,
            registered_by=actor,
        )
        ledger.record(project, actor, "target.registered", registered.id, content, version=registered.version)
    return registered


def targets_of(project: Project) -> QuerySet[RegisteredTarget]:
    """The latest version of each."""
    targets = RegisteredTarget.objects.filter(project=project)
    newer = targets.filter(name=OuterRef("name"), version__gt=OuterRef("version"))
    latest = targets.filter(~Exists(newer), content__state="live")
    return latest.select_related("content", "registered_by").order_by("name")


def target_named(name: str, *, actor: Actor) -> RegisteredTarget:
    if target := targets_of(actor.project).filter(name=name).first():
        return target
    known = ", ".join(targets_of(actor.project).values_list("name", flat=True))
    remedy = f"Choose one of: {known}." if known else "An operator registers one with `faultcap target add`."
    raise Refusal(f"The project has no target by that name. {remedy}", code="unknown_target")


@contextmanager
def on_disk(target: RegisteredTarget) -> Iterator[TargetFile]:
    """Its path is the same each time, since installs and bases are reused by path."""

    def unpack(folder: Path) -> None:
        target_files.unpack(vault.unseal(target.files, bytes), folder)

    with scratch_folder(target.id.hex, unpack) as folder:
        yield target_files.unpacked_target(target.spec, folder)
