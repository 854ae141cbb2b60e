"""One attempt at a job: it holds a lease, and nothing that it does counts unless it still holds it."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, Literal

from django.conf import settings
from django.db import DatabaseError, connections, transaction
from django.db.models import F

from capsules import vault
from capsules.jobs.models import Job
from capsules.jobs.queue import due_jobs, ending, unspent, wake
from capsules.jobs.registry import HANDLERS, Handler
from faultcap import seam
from faultcap.errors import Cancelled, Refusal
from projects.errors import Unavailable, as_refusal
from projects.models import Role

logger = logging.getLogger(__name__)
WATCH_SECONDS = 0.5

closing = threading.Event()
"""Once set, this process takes no new job."""
shutting_down = threading.Event()
"""Once set, it hands back those that it has."""
in_flight: set[int] = set()
"""The threads that hold a job, or are about to."""
Work = Callable[["Attempt"], object]
_work: dict[str, Work] = {}


class Retry(Exception):
    """Raised by a handler to be started again later. It spends one of the job's attempts."""

    def __init__(self, after_seconds: float, refusal: Refusal) -> None:
        self.after_seconds = after_seconds
        self.refusal = refusal
        """Why the job fails, if this attempt was its last."""


class Attempt:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.actor = job.actor
        self.project = job.project
        self.cancel = threading.Event()
        """Set when the work should stop: on a cancellation, a shutdown, an erasure or the loss of the lease."""
        self._handler = HANDLERS[job.kind]
        self._held = Job.objects.filter(pk=job.pk, lease=job.lease)
        self._erasures = vault.erasure_counter(job.project)
        self._settled = False

    def progress(self, **facts: int | float | str) -> None:
        """Counts such as `done` and `of`, and perhaps a `stage`. Never a user's text."""
        self._held.update(progress=facts)

    @contextmanager
    def commit(self) -> Iterator[None]:
        """A transaction that counts only while this attempt holds the job and no erasure has overtaken it."""
        with transaction.atomic():
            if self._handler.yields_to_erasure:
                vault.require_no_erasure_since(self.project, self._erasures)
            # The update locks the row, so the sweeper cannot hand the job on during this transaction.
            if not self._held.update(due_at=lease_end()) or (shutting_down.is_set() and self.cancel.is_set()):
                raise Cancelled
            yield

    @contextmanager
    def finish(self) -> Iterator[None]:
        """The last `commit`: what it stores and the end of the job happen together, once."""
        with self._settle(ending(Job.State.FINISHED)):
            yield

    @contextmanager
    def pause(self) -> Iterator[None]:
        """A last `commit` after which the job holds no worker until `resume` queues it again."""
        with self._settle({"state": Job.State.PAUSED, "lease": None}):
            yield

    @contextmanager
    def _settle(self, change: dict[str, Any]) -> Iterator[None]:
        with self.commit():
            self._release(change)
            yield
        self._settled = True

    def _release(self, change: dict[str, Any]) -> bool:
        """A job that someone asked to cancel is cancelled, however its attempt ends."""
        self._held.filter(cancel_requested=True).update(**ending(Job.State.CANCELLED))
        return bool(self._held.update(**change))

    def work(self) -> None:
        try:
            with self._watched():
                _work[self.job.kind](self)
            if not self._settled:
                with self.finish():
                    pass
        except (Cancelled, vault.Overtaken):
            if self._release(unspent()):
                wake(self.job)
        except Retry as retry:
            self._retry(retry.after_seconds, retry.refusal)
        except Exception as error:
            self._handle(error)

    def _handle(self, error: Exception) -> None:
        refusal = as_refusal(error) if isinstance(error, Refusal | DatabaseError | OSError) else None
        if refusal and not isinstance(refusal, Unavailable):
            self._fail(refusal)
            return
        logger.error("A job met a fault.", exc_info=error, extra={"job": self.job.id})
        own = Refusal("Faultcap met a fault of its own. The worker's log says where.", code="internal_error")
        self._retry(self.job.attempts, refusal or own)

    def _retry(self, after_seconds: float, refusal: Refusal) -> None:
        if self.job.attempts >= self._handler.attempts:
            self._fail(refusal)
        else:
            due_at = seam.now() + timedelta(seconds=after_seconds)
            self._release({"state": Job.State.QUEUED, "lease": None, "due_at": due_at})

    def _fail(self, refusal: Refusal) -> None:
        with transaction.atomic():
            explanation = None
            with suppress(Refusal):  # The words may name an erased person, or the disk may be full. The code remains.
                explanation = vault.seal(self.project, "job_error", refusal.detail)
            self._release(ending(Job.State.FAILED, error=refusal.code, explanation=explanation))

    @contextmanager
    def _watched(self) -> Iterator[None]:
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=[done], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _watch(self, done: threading.Event) -> None:
        renewed = time.monotonic()
        while not done.wait(WATCH_SECONDS):
            try:
                if self._should_stop():
                    self.cancel.set()
                if time.monotonic() - renewed > settings.FAULTCAP_LEASE_SECONDS / 4:
                    self._held.update(due_at=lease_end())
                    renewed = time.monotonic()
            except DatabaseError:
                connections.close_all()  # The next round connects again, if the database is back.
        connections.close_all()

    def _should_stop(self) -> bool:
        if shutting_down.is_set() or not self._held.filter(cancel_requested=False).exists():
            return True
        return self._handler.yields_to_erasure and vault.erasure_counter(self.project) != self._erasures


def lease_end() -> datetime:
    return seam.now() + timedelta(seconds=settings.FAULTCAP_LEASE_SECONDS)


def claim(job_id: uuid.UUID | str) -> Attempt | None:
    """Of any number of workers that were woken for one job, one gets an attempt."""
    lease = uuid.uuid4()
    waiting = Job.objects.filter(pk=job_id, state=Job.State.QUEUED, due_at__lte=seam.now())
    if closing.is_set() or not waiting.exists():
        return None
    waiting.update(state=Job.State.RUNNING, lease=lease, due_at=lease_end(), attempts=F("attempts") + 1)
    job = Job.objects.select_related("project", "actor__project", "scope").filter(pk=job_id, lease=lease).first()
    return Attempt(job) if job else None


def work(job_id: uuid.UUID | str) -> None:
    in_flight.add(threading.get_ident())
    try:
        if attempt := claim(job_id):
            attempt.work()
            logger.info("An attempt ended.", extra={"job": job_id, "kind": attempt.job.kind})
    finally:
        in_flight.discard(threading.get_ident())


def work_through(queue: str) -> None:
    """Do the queue's jobs, oldest first, until none is due. So a busy worker never waits for a message."""
    while not closing.is_set() and (job := due_jobs(queue).first()):
        work(job.id)


def handler(
    kind: str,
    *,
    queue: Literal["runs", "upkeep"] = "runs",
    attempts: int = 3,
    cancel_role: Role | None = Role.ANALYST,
    yields_to_erasure: bool = True,
) -> Callable[[Work], Work]:
    """Register `work(attempt)`, which may be started more than once and stores things only through its attempt.

    With no `cancel_role` the job cannot be cancelled. One that `yields_to_erasure` starts again when an erasure
    overtakes it.
    """

    def register(work: Work) -> Work:
        _work[kind] = work
        HANDLERS[kind] = Handler(queue, attempts, cancel_role, yields_to_erasure)
        return work

    return register
