"""The sweeper and the periodic tasks. Every worker runs both; the rows decide who acts."""

import time
from datetime import timedelta
from uuid import UUID

from capsules.jobs.models import Job, Schedule
from capsules.jobs.queue import ending, send
from capsules.jobs.registry import HANDLERS, PERIODIC
from faultcap import seam

WOKEN_AT_ONCE = 20
WAKE_AGAIN_SECONDS = 10


def reclaim_lost_jobs() -> None:
    """A lease that ran out means that its worker died."""
    lost = Job.objects.filter(state=Job.State.RUNNING, due_at__lt=seam.now())
    for job in lost:
        if job.cancel_requested:
            change = ending(Job.State.CANCELLED)
        elif job.attempts >= HANDLERS[job.kind].attempts:
            change = ending(Job.State.FAILED, error="worker_lost")
        else:
            change = {"state": Job.State.QUEUED, "lease": None}
        lost.filter(pk=job.pk, lease=job.lease).update(**change)


class Waker:
    """Sends a message for the jobs that have waited longest, in case theirs was lost."""

    def __init__(self, queue: str) -> None:
        self._queue = queue
        self._sent: dict[UUID, float] = {}

    def wake(self) -> None:
        now = time.monotonic()
        self._sent = {job: at for job, at in self._sent.items() if now - at < WAKE_AGAIN_SECONDS}
        waiting = Job.objects.filter(state=Job.State.QUEUED, queue=self._queue, due_at__lte=seam.now())
        for job in waiting.order_by("due_at")[:WOKEN_AT_ONCE]:
            if job.id not in self._sent:
                if not send(job):
                    return
                self._sent[job.id] = now


def run_if_due(name: str) -> None:
    seconds, task = PERIODIC[name]
    now = seam.now()
    _, first_time = Schedule.objects.get_or_create(name=name, defaults={"began_at": now})
    # A little early counts as due: the scheduler's ticks are as far apart as the period, give or take.
    due = Schedule.objects.filter(name=name, began_at__lte=now - timedelta(seconds=seconds * 0.9))
    if first_time or due.update(began_at=now):
        task()
        Schedule.objects.filter(name=name).update(succeeded_at=seam.now())
