"""The Celery app. Its messages carry a name and nothing else, so one that is lost or repeated does no harm."""

from collections.abc import Iterator
from contextlib import contextmanager

from celery import Celery
from django.conf import settings
from django.db import close_old_connections

from capsules.jobs import attempts, upkeep

app = Celery("faultcap", fixups=[])
app.set_default()
app.conf.update(
    broker_url=settings.CELERY_BROKER_URL,
    broker_transport="faultcap_site.broker:Transport" if settings.CELERY_BROKER_URL.startswith("filesystem") else None,
    broker_transport_options=settings.CELERY_BROKER_TRANSPORT_OPTIONS,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    task_acks_late=True,  # Otherwise a busy worker holds messages that an idle one could use.
    task_default_queue="upkeep",
    worker_enable_remote_control=False,
)


@contextmanager
def fresh_connections() -> Iterator[None]:
    close_old_connections()
    try:
        yield
    finally:
        close_old_connections()


@app.task(name="faultcap.work")
def work(queue: str) -> None:
    with fresh_connections():
        attempts.work_through(queue)


@app.task(name="faultcap.periodic")
def periodic(name: str) -> None:
    with fresh_connections():
        upkeep.run_if_due(name)
