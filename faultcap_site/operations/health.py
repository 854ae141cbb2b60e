"""/healthz says that the process answers; /readyz, that it can do its work."""

from collections.abc import Callable
from functools import partial

from django.core.files.storage import default_storage
from django.db import connections
from django.http import HttpRequest, JsonResponse

from faultcap_site.celery import app


def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


def readyz(request: HttpRequest) -> JsonResponse:
    """Jobs are rows and wait for the broker, so a server without one still takes requests."""
    needed = {
        "database": _works(partial(_query, "default")),
        "key_store": _works(partial(_query, "keys")),
        "blobs": _works(partial(default_storage.exists, "ready")),
    }
    checks, ready = needed | {"broker": _works(_reach_broker)}, all(needed.values())
    status = "ok" if all(checks.values()) else "degraded" if ready else "unavailable"
    return JsonResponse({"status": status, "checks": checks}, status=200 if ready else 503)


def _works(check: Callable[[], object]) -> bool:
    try:
        check()
    except Exception:  # Each backend has errors of its own, and all mean the same here.
        return False
    return True


def _query(alias: str) -> None:
    with connections[alias].cursor() as cursor:
        cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")


def _reach_broker() -> None:
    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0, timeout=2)
