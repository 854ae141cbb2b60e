"""A worker for one queue. It takes its jobs from the database, and the broker only shortens the wait."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.db import close_old_connections, connections

from capsules.jobs import attempts, upkeep
from capsules.jobs.models import Job
from capsules.jobs.queue import due_jobs
from capsules.jobs.registry import PERIODIC
from capsules.jobs.scratch import sweep_scratch
from faultcap_site.celery import app, job_due
from faultcap_site.serving.supervisor import Stop

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.5
SWEEP_SECONDS = 2
RECONNECT_SECONDS = 5
LONGEST_TICK = 60
HAND_BACK_SECONDS = 15


def work(queue: str, concurrency: int) -> None:
    stop = Stop()
    for _ in range(concurrency):
        _repeat(partial(_take_jobs, queue), 0)
    _repeat(partial(_wake_for_due_jobs, queue, concurrency), POLL_SECONDS)
    _repeat(_sweep, SWEEP_SECONDS)
    _repeat(partial(_consume, queue), RECONNECT_SECONDS)
    if queue == Job.Queue.UPKEEP:
        for name, (seconds, _) in PERIODIC.items():
            _repeat(partial(_tick, name), min(seconds, LONGEST_TICK))
    stop.wait(float("inf"))
    attempts.closing.set()
    _wait_for_attempts(settings.FAULTCAP_GRACE_SECONDS)
    attempts.shutting_down.set()
    _wait_for_attempts(HAND_BACK_SECONDS)
    # Celery is not asked to stop: its messages only wake workers, and it would wait for a broker that is down.
    os._exit(0)


def _repeat(task: Callable[[], None], pause: float) -> None:
    """In a thread of its own, whatever it raises, until the worker stops."""

    def loop() -> None:
        while not attempts.closing.is_set():
            try:
                task()
            except (Exception, SystemExit):
                logger.exception("A part of the worker failed, and will start again.")
            close_old_connections()
            time.sleep(pause)

    threading.Thread(target=loop, daemon=True).start()


def _take_jobs(queue: str) -> None:
    """A run waits on other processes, so a thread is enough."""
    with job_due:
        job_due.wait()
    close_old_connections()
    attempts.work_through(queue)


def _wake_for_due_jobs(queue: str, concurrency: int) -> None:
    """For jobs whose message was lost or went to a busy worker, and those that were put off until now."""
    due = due_jobs(queue)[:concurrency].count()
    with job_due:
        job_due.notify(due)


def _sweep() -> None:
    upkeep.reclaim_lost_jobs()
    sweep_scratch()


def _consume(queue: str) -> None:
    app.WorkController(
        hostname=f"{queue}-{os.getpid()}",
        queues=[queue],
        pool_cls="solo",
        prefetch_multiplier=0,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()


def _tick(name: str) -> None:
    """Every upkeep worker ticks, and a row decides whether the task is due."""
    try:
        upkeep.run_if_due(name)
    finally:
        connections.close_all()  # Each task has a thread, which is idle most of the time.


def _wait_for_attempts(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while attempts.in_flight and time.monotonic() < deadline:
        time.sleep(0.05)
