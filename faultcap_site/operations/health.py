"""/healthz says that the process answers; /readyz, that it can do its work."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connections
from django.http import HttpRequest, JsonResponse

from capsules.jobs.models import Job
from faultcap import seam
from faultcap_site.celery import app

REMOTE_SECONDS = 4
LONGEST_IDLE_WAIT = timedelta(seconds=10)
FREE_BYTES = 1024 * 1024
PROBE_BLOB = "ready"

# A thread each, so that a service that hangs delays neither the answer nor the other's check.
_blob_checks, _broker_checks = ThreadPoolExecutor(1), ThreadPoolExecutor(1)


def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


def readyz(request: HttpRequest) -> JsonResponse:
    """Jobs are rows and can wait, so a server with no broker or no worker still takes requests."""
    remote = [_blob_checks.submit(_works, _write_blob), _broker_checks.submit(_works, _reach_broker)]
    answered = wait(remote, REMOTE_SECONDS).done
    for check in remote:
        check.cancel()
    blobs, broker = (check in answered and check.result() for check in remote)
    needed = {
        "database": _works(partial(_query, "default")),
        "key_store": _works(partial(_query, "keys")),
        "blobs": blobs,
        "disk": _works(_reserve_space),
    }
    checks, ready = needed | {"broker": broker, "workers": _works(_jobs_start)}, all(needed.values())
    status = "ok" if all(checks.values()) else "degraded" if ready else "unavailable"
    return JsonResponse({"status": status, "checks": checks}, status=200 if ready else 503)


def _works(check: Callable[[], bool | None]) -> bool:
    try:
        return check() is not False
    except Exception:  # Each backend has errors of its own, and all mean the same here.
        return False


def _query(alias: str) -> None:
    with connections[alias].cursor() as cursor:
        cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")


def _write_blob() -> None:
    default_storage.exists(PROBE_BLOB)  # First, since some stores make a missing bucket when it is written to.
    default_storage.delete(default_storage.save(PROBE_BLOB, ContentFile(b"ready")))


def _reserve_space() -> None:
    """Unlike the count of free bytes, this also meets quotas and a read-only mount."""
    with tempfile.TemporaryFile(dir=settings.FAULTCAP_HOME) as file:
        file.write(os.urandom(FREE_BYTES))


def _reach_broker() -> None:
    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0, timeout=2)


def _jobs_start() -> bool:
    """A job may wait behind others, but not in a queue where nothing is running or has lately ended."""
    now = seam.now()
    since = now - LONGEST_IDLE_WAIT
    return not any(
        jobs.filter(state=Job.State.QUEUED, due_at__lt=since).exists()
        and not jobs.filter(state=Job.State.RUNNING, due_at__gt=now).exists()
        and not jobs.filter(ended_at__gt=since, attempts__gt=0).exists()
        for jobs in (Job.objects.filter(queue=queue) for queue in Job.Queue.values)
    )
