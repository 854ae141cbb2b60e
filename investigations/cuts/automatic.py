"""Tries new anomalies on the sources that an admin gave a budget."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from capsules.jobs.models import Job
from faultcap import seam
from faultcap.errors import Refusal
from investigations.anomalies import finding
from investigations.anomalies.models import Anomaly, Channel, Occurrence, Rank
from investigations.cuts import reports, services
from investigations.cuts.models import Cut, Source
from investigations.workflow.models import Investigation
from projects.models import Actor

CHECK_SECONDS = 10
PERIOD = timedelta(days=1)
UNDER_WAY = Q(job__state__in=[Job.State.QUEUED, Job.State.RUNNING])


def try_new_anomalies() -> None:
    """One at a time for each source, so that neither it nor the workers are crowded."""
    for source in Source.objects.filter(daily_cuts__gt=0, content__state="live").select_related("project"):
        with suppress(Refusal), transaction.atomic():  # Its target, or the report, may have gone.
            Source.objects.filter(pk=source.pk).update(updated_at=seam.now())  # So that two workers take turns.
            is_busy = source.cuts.filter(UNDER_WAY, is_automatic=True).exists()
            if not is_busy and spent(source) < source.daily_cuts and (anomaly := _untried(source).first()):
                occurrence = finding.most_complete(anomaly)
                row = {"anomaly": anomaly, "is_automatic": True}
                reported, operator = reports.of_occurrence(occurrence), source.project.operator()
                services.queue(source, reported, occurrence.content, anomaly.scope, operator, **row)


def spent(source: Source) -> int:
    """A cut that never got as far as the source costs nothing."""
    return source.cuts.filter(is_automatic=True, used_source=True, created_at__gt=seam.now() - PERIOD).count()


def _untried(source: Source) -> QuerySet[Anomaly]:
    assert source.automatic_since
    may_name_a_request = Q(channel__in=[Channel.SENTRY, Channel.OTLP, Channel.UPLOAD]) | Q(recording__isnull=False)
    return Anomaly.objects.filter(
        Exists(Occurrence.objects.filter(may_name_a_request, anomaly=OuterRef("pk"), content__state="live")),
        ~Exists(Cut.objects.filter(Q(source=source) | Q(reproduced=True), anomaly=OuterRef("pk"))),
        project=source.project,
        rank=Rank.WAITING,
        created_at__gte=max(source.automatic_since, seam.now() - PERIOD),
    ).order_by("-count", "created_at")


def join_investigation(sender: type, investigation: Investigation, actor: Actor, **_: Any) -> None:
    """What was tried on an anomaly is there when it is admitted."""
    family = investigation.anomaly.family() if investigation.anomaly else []
    tried = Cut.objects.filter(anomaly__in=family, investigation=None, content__state="live")
    tried.update(investigation=investigation)
    found = investigation.cuts.filter(reproduced=True).order_by("created_at").last()
    if found and not investigation.current:
        with suppress(Refusal):  # Its build may no longer be registered.
            services.adopt(found, actor)
