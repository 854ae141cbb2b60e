"""What an admin can ask of erasure."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction

from capsules import jobs
from capsules.jobs.models import Job
from capsules.lifecycle.erasure import finding, previewing, running
from capsules.lifecycle.erasure.identifiers import sought_for
from capsules.lifecycle.erasure.models import JOB, Erasure
from capsules.runs.models import Capsule
from capsules.vault.errors import Gone
from capsules.vault.models import DESTROYED
from capsules.vault.removals import log
from faultcap import seam
from faultcap.errors import Refusal
from projects.errors import Conflict
from projects.models import Actor, Role


class StalePreview(Conflict):
    code = "stale_preview"

    def __init__(self, fresh: Erasure) -> None:
        super().__init__(f"The project has changed since that preview. Look at preview {fresh.id}, then confirm it.")
        self.fresh = fresh


def describe(
    *, actor: Actor, subjects: Sequence[str] | None = None, capsule: UUID | str | None = None, project: bool = False
) -> Erasure:
    """An erasure as asked for, checked but not yet saved, to hand to `preview` or `begin`."""
    actor.require(Role.ADMIN)
    if (subjects is not None) + (capsule is not None) + project != 1:
        raise Refusal(
            "Erase one of these: a person's identifiers, a capsule, or the whole project.", code="invalid_erasure"
        )
    erasure = Erasure(project=actor.project, actor=actor, of=Erasure.Of.PROJECT)
    if subjects is not None:
        erasure.of, erasure.sought = Erasure.Of.SUBJECT, sought_for(actor.project, subjects)
    elif capsule is not None:
        row = Capsule.objects.get_for(actor, capsule)
        if row.content.state in DESTROYED:
            raise Gone("capsule", row.content.state, row.content.changed_at)
        erasure.of, erasure.capsule_id, erasure.sealed_id = Erasure.Of.CAPSULE, row.id, row.content_id
    return erasure


def _again(asked: Erasure, actor: Actor) -> Erasure:
    same: dict[str, Any] = {name: getattr(asked, name) for name in ("of", "sought", "capsule_id", "sealed_id")}
    return Erasure(project=actor.project, actor=actor, **same)


@transaction.atomic
def preview(asked: Erasure) -> Erasure:
    erasure = _again(asked, asked.actor)
    erasure.dry_run, erasure.job = True, jobs.enqueue(JOB, actor=asked.actor)
    erasure.save()
    return erasure


def begin(asked: Erasure) -> Erasure:
    """Write the intent to the erasure log. From here on it finishes, whatever crashes or is restored."""
    erasure_id = seam.new_id()
    log.append(
        asked.project_id,
        "erasure_begun",
        [erasure_id],
        [needle for identifier in asked.identifiers for needle in identifier.turned_away],
        scope=str(asked.of),
        actor=str(asked.actor_id),
        sought=asked.sought,
        capsule=asked.capsule_id and str(asked.capsule_id),
        sealed=asked.sealed_id and str(asked.sealed_id),
    )
    erasure = Erasure.objects.get(id=erasure_id)
    if erasure.of == Erasure.Of.CAPSULE:
        # There is nothing to search, so the capsule is gone by the time the caller hears back.
        running.destroy(erasure, finding.find(erasure, lambda done, of: None))
    return erasure


def require_typed(asked: Erasure, typed: str) -> None:
    typed = typed.strip()
    if asked.of == Erasure.Of.SUBJECT:
        given = sought_for(asked.project, typed.splitlines())
        matches = all(each["needles"][0] in [sought["needles"][0] for sought in asked.sought] for each in given)
    elif asked.of == Erasure.Of.CAPSULE:
        matches = typed.lower() in (str(asked.capsule_id), str(asked.capsule_id)[:8])
    else:
        matches = typed == asked.project.slug
    if not matches:
        raise Refusal(f"To confirm, give {what_to_type(asked)}. Nothing was erased.", code="not_confirmed")


def what_to_type(asked: Erasure) -> str:
    if asked.of == Erasure.Of.SUBJECT:
        return "one of the person's identifiers again"
    if asked.of == Erasure.Of.CAPSULE:
        return f"the capsule's id, {str(asked.capsule_id)[:8]}"
    return f"the project's name, {asked.project.slug}"


def confirm(previewed: Erasure, typed: str, *, actor: Actor) -> Erasure:
    actor.require(Role.ADMIN)
    if not previewed.dry_run or not previewed.is_done:
        raise Conflict("Only a finished preview can be confirmed.", code="not_a_preview")
    require_typed(previewed, typed)
    if previewing.is_stale(previewed):
        raise StalePreview(preview(_again(previewed, actor)))
    return begin(_again(previewed, actor))


def retry(erasure: Erasure, *, actor: Actor) -> Erasure:
    actor.require(Role.ADMIN)
    if erasure.state != Job.State.FAILED:
        raise Conflict(f"This is {erasure.state}. Only one that is incomplete can be retried.", code="not_incomplete")
    running.requeue(erasure)
    return erasure


def lift(erasure: Erasure, *, actor: Actor) -> Erasure:
    """Take new reports about the subject again, or reopen an erased project. Nothing erased comes back."""
    actor.require(Role.ADMIN)
    if not erasure.can_lift:
        raise Conflict("Only a finished erasure that still turns reports away can be lifted.", code="nothing_to_lift")
    log.append(erasure.project_id, "erasure_lifted", [erasure.id], scope=erasure.of, actor=str(actor.id))
    erasure.refresh_from_db()
    return erasure


def do_here(erasure: Erasure, report: running.Report = running.quietly) -> Erasure:
    """For a command, which may have no worker. If it is killed, the job is still there for one."""
    Job.objects.filter(id=erasure.job_id, state=Job.State.QUEUED).update(due_at=seam.now() + timedelta(minutes=10))
    running.carry_out(erasure, report)
    running.end_waiting_job(erasure)
    return erasure
