"""Putting jobs in the queue, and taking them out."""

import logging
import threading
from collections.abc import Callable
from typing import Any
from uuid import UUID

from celery import current_app
from django.db import transaction
from django.db.models import F, QuerySet

from capsules.jobs.models import Job
from capsules.jobs.registry import HANDLERS
from faultcap import seam
from projects.errors import Conflict
from projects.models import AccessScope, Actor

logger = logging.getLogger(__name__)
SEND_SECONDS = 0.2
_slow_sends: list[threading.Thread] = []


def enqueue(kind: str, *, actor: Actor, scope: AccessScope | None = None) -> Job:
    """Call it in the transaction that makes the row which points at the job."""
    job = Job.objects.create(project=actor.project, scope=scope, actor=actor, kind=kind, queue=HANDLERS[kind].queue)
    wake(job)
    return job


def resume(job: Job) -> bool:
    """Queue a paused job. Of any number of callers, one gets True."""
    paused = Job.objects.filter(pk=job.pk, state=Job.State.PAUSED)
    resumed = bool(paused.update(state=Job.State.QUEUED, attempts=0, due_at=seam.now()))
    if resumed:
        wake(job)
    return resumed


@transaction.atomic
def cancel(job: Job, *, actor: Actor) -> Job:
    """A waiting job ends at once. A running one is asked to stop, and ends when it has."""
    role = HANDLERS[job.kind].cancel_role
    if role is None:
        raise Conflict("This work cannot be cancelled, since it must not stop half way.", code="not_cancellable")
    actor.require(role)
    job = Job.objects.select_for_update(no_key=True).get(pk=job.pk)
    if job.has_ended and job.state != Job.State.CANCELLED:
        raise Conflict(f"This work has already {job.state}, so there is nothing to cancel.", code="already_ended")
    job.cancel_requested = True
    if job.state in (Job.State.QUEUED, Job.State.PAUSED):
        job.state, job.ended_at = Job.State.CANCELLED, seam.now()
    job.save()
    return job


def due_jobs(queue: str) -> QuerySet[Job]:
    return Job.objects.filter(state=Job.State.QUEUED, queue=queue, due_at__lte=seam.now()).order_by("due_at")


def wake(job: Job) -> None:
    transaction.on_commit(lambda: send(job.queue))


def send(queue: str) -> None:
    """Workers also look for due jobs themselves, so nobody waits long for a broker that is down or hangs."""
    if any(thread.is_alive() for thread in _slow_sends):
        return
    sending = threading.Thread(target=_publish, args=[queue], daemon=True)
    sending.start()
    sending.join(SEND_SECONDS)
    if sending.is_alive():
        _slow_sends[:] = [sending]


def _publish(queue: str) -> None:
    try:
        current_app.send_task("faultcap.work", [queue], queue=queue, retry=False)
    except Exception:  # Each transport has errors of its own.
        logger.warning("The broker took no message.")


def ending(state: Job.State, **more: Any) -> dict[str, Any]:
    return {"state": state, "lease": None, "ended_at": seam.now(), **more}


def unspent() -> dict[str, Any]:
    """Back to the queue, as if this attempt had not been made."""
    return {"state": Job.State.QUEUED, "lease": None, "attempts": F("attempts") - 1, "due_at": seam.now()}


def cancel_waiting(*paths: str) -> Callable[[list[UUID]], None]:
    """A `vault.Kind`'s `on_destroy`. Each path leads from a job to the sealed content that it works on."""

    def on_destroy(destroyed: list[UUID]) -> None:
        for path in paths:
            waiting = Job.objects.filter(state__in=[Job.State.QUEUED, Job.State.PAUSED], **{f"{path}__in": destroyed})
            waiting.update(**ending(Job.State.CANCELLED))

    return on_destroy


def in_progress(path: str) -> Callable[[list[UUID]], list[UUID]]:
    """A `vault.Kind`'s `in_use`, which keeps retention from what a queued or running job works on."""
    busy = Job.objects.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING])
    return lambda due: list(busy.filter(**{f"{path}__in": due}).values_list(path, flat=True))
