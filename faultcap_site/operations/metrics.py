"""Prometheus metrics. They are read from the database, so any web process gives those of the whole store."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from capsules.jobs.models import Job, Schedule
from capsules.jobs.upkeep import last_success
from capsules.lifecycle.backups.models import Snapshot
from capsules.lifecycle.retention.expiring import apply_everywhere
from faultcap import seam
from projects.api.auth import Unauthorized
from projects.api.errors import error_response

WAITING = (Job.State.QUEUED, Job.State.RUNNING, Job.State.PAUSED)


class StoreCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _jobs()
        yield from _upkeep()


def _jobs() -> Iterator[Metric]:
    now = seam.now()
    jobs = GaugeMetricFamily("faultcap_jobs", "Jobs that have not ended.", labels=["queue", "state"])
    wait = GaugeMetricFamily("faultcap_queue_wait_seconds", "How long the oldest job has been due.", labels=["queue"])
    for queue in Job.Queue.values:
        for state in WAITING:
            jobs.add_metric([queue, state], Job.objects.filter(state=state, queue=queue).count())
        oldest = Job.objects.filter(state=Job.State.QUEUED, queue=queue).aggregate(at=Min("due_at"))["at"] or now
        wait.add_metric([queue], max(0, (now - oldest).total_seconds()))
    ended = GaugeMetricFamily("faultcap_jobs_ended", "Jobs that ended in the last hour.", labels=["kind", "state"])
    recent = Job.objects.filter(ended_at__gte=now - timedelta(hours=1))
    for kind, ending, count in recent.values_list("kind", "state").annotate(Count("id")):
        ended.add_metric([kind, ending], count)
    yield from (jobs, wait, ended)


def _upkeep() -> Iterator[Metric]:
    tasks = GaugeMetricFamily(
        "faultcap_task_last_success_timestamp_seconds", "When a periodic task last succeeded.", labels=["task"]
    )
    for schedule in Schedule.objects.all():
        tasks.add_metric([schedule.name], _timestamp(schedule.succeeded_at))
    yield tasks
    yield GaugeMetricFamily(
        "faultcap_retention_last_success_timestamp_seconds",
        "When scheduled retention last went through every project. 0 is never.",
        _timestamp(last_success(apply_everywhere)),
    )
    yield GaugeMetricFamily(
        "faultcap_snapshot_last_success_timestamp_seconds",
        "When the newest snapshot was taken. 0 is never.",
        _timestamp(Snapshot.objects.aggregate(at=Max("taken_at"))["at"]),
    )


def _timestamp(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0


def metrics(request: HttpRequest) -> HttpResponse:
    token = settings.FAULTCAP_METRICS_TOKEN
    if token and not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}"):
        return error_response(Unauthorized("Send the value of FAULTCAP_METRICS_TOKEN as a bearer token."))
    return HttpResponse(generate_latest(StoreCollector()), content_type=CONTENT_TYPE_LATEST)
