"""A Celery worker for one queue, with the sweeper and, for upkeep, the scheduler."""

import logging
import os
import threading
import time
from datetime import UTC, datetime

from celery import beat
from django.conf import settings

from capsules.jobs import attempts, upkeep
from capsules.jobs.models import Job
from capsules.jobs.queue import due_jobs, send
from capsules.jobs.registry import PERIODIC
from capsules.jobs.scratch import sweep_scratch
from faultcap_site.celery import app, fresh_connections
from faultcap_site.serving.supervisor import Stop

logger = logging.getLogger(__name__)
SWEEP_SECONDS = 2
LONGEST_TICK = 60
HAND_BACK_SECONDS = 15


def work(queue: str, concurrency: int) -> None:
    stop = Stop()
    threads = [_consumer(queue, concurrency), *([_scheduler()] if queue == Job.Queue.UPKEEP else [])]
    for thread in threads:
        thread.start()
    while all(thread.is_alive() for thread in threads) and not stop.wait(SWEEP_SECONDS):
        _sweep(queue, concurrency)
    attempts.closing.set()
    _wait_for_attempts(settings.FAULTCAP_GRACE_SECONDS)
    attempts.shutting_down.set()
    _wait_for_attempts(HAND_BACK_SECONDS)
    # Celery is not asked to stop: its messages only wake workers, and it would wait for a broker that is down.
    os._exit(0 if stop.asked else 1)


def _consumer(queue: str, concurrency: int) -> threading.Thread:
    consumer = app.WorkController(
        hostname=f"{queue}-{os.getpid()}",
        queues=[queue],
        pool_cls="threads",  # A run waits on other processes, so a thread is enough.
        concurrency=concurrency,
        # A worker takes no more than it can start, unless it has the broker to itself.
        prefetch_multiplier=0 if settings.CELERY_BROKER_URL.startswith("filesystem") else 1,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    return threading.Thread(target=consumer.start, daemon=True)


def _scheduler() -> threading.Thread:
    """Every upkeep worker has one. Ticks are cheap, and a row decides which of them is due."""
    app.conf.beat_schedule = {
        name: {
            "task": "faultcap.periodic",
            "args": [name],
            "schedule": min(seconds, LONGEST_TICK),
            "last_run_at": datetime.fromtimestamp(0, UTC),
            "options": {"expires": LONGEST_TICK},
        }
        for name, (seconds, _) in PERIODIC.items()
    }
    return threading.Thread(target=beat.Service(app, scheduler_cls=beat.Scheduler).start, daemon=True)


def _sweep(queue: str, concurrency: int) -> None:
    try:
        with fresh_connections():
            sweep_scratch()
            upkeep.reclaim_lost_jobs()
            # A job that is due while a thread is free has lost its message, or was put off until now.
            for _ in due_jobs(queue)[: max(0, concurrency - len(attempts.in_flight))]:
                send(queue)
    except Exception:
        logger.exception("The sweeper will try again.")


def _wait_for_attempts(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while attempts.in_flight and time.monotonic() < deadline:
        time.sleep(0.05)
