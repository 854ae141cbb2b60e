"""The sweeper and the periodic tasks. Every worker runs both; the rows decide who acts."""

import threading
from datetime import datetime, timedelta

from capsules.jobs.models import Job, Schedule
from capsules.jobs.queue import ending
from capsules.jobs.registry import HANDLERS, PERIODIC, Task, name_of
from faultcap import seam

HEARTBEAT_SECONDS = 30
_running: dict[str, threading.Lock] = {}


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


def run_if_due(name: str) -> None:
    seconds, task = PERIODIC[name]
    if not _running.setdefault(name, threading.Lock()).acquire(blocking=False):
        return
    try:
        if _claim_period(name, seconds):
            task()
            Schedule.objects.filter(name=name).update(succeeded_at=seam.now())
    finally:
        _running[name].release()


def last_success(task: Task) -> datetime | None:
    return Schedule.objects.filter(name=name_of(task)).values_list("succeeded_at", flat=True).first()


def heartbeat() -> None:
    """A periodic task whose only effect is its row in the schedule."""


def has_workers() -> bool:
    beat = last_success(heartbeat)
    return beat is not None and seam.now() - beat < timedelta(seconds=3 * HEARTBEAT_SECONDS)


def _claim_period(name: str, seconds: int) -> bool:
    now = seam.now()
    _, first_time = Schedule.objects.get_or_create(name=name, defaults={"began_at": now})
    # A little early counts as due: the scheduler's ticks are as far apart as the period, give or take.
    due = Schedule.objects.filter(name=name, began_at__lte=now - timedelta(seconds=seconds * 0.9))
    return first_time or bool(due.update(began_at=now))
