"""The Celery app. Its one message only wakes a worker, so one that is lost or repeated does no harm."""

import threading

from celery import Celery
from django.conf import settings

app = Celery("faultcap", fixups=[])
app.set_default()
app.conf.update(
    broker_url=settings.CELERY_BROKER_URL,
    broker_transport="faultcap_site.broker:Transport" if settings.CELERY_BROKER_URL.startswith("filesystem") else None,
    broker_transport_options=settings.CELERY_BROKER_TRANSPORT_OPTIONS,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    task_default_queue="upkeep",
    worker_enable_remote_control=False,
)

job_due = threading.Condition()
"""What a worker's idle threads wait on."""


@app.task(name="faultcap.work")
def wake(queue: str) -> None:
    with job_due:
        job_due.notify()
