"""Anomalies that format 1 grouped by a coarser fingerprint. One that holds a single failure takes today's."""

from collections.abc import Hashable
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.db.models import Q

from capsules import vault
from faultcap.importers.telemetry import sentry
from faultcap.importers.telemetry.traces import circumstances_of, thrown_in
from investigations.anomalies.contents import Details
from investigations.anomalies.models import Anomaly, Occurrence
from investigations.intake import traces
from projects.models import Project

LOOKED_AT = 25
"""Occurrences, at each end of an anomaly's history."""


def carry_over(project: Project, former: str, digest: str, arriving: Details) -> None:
    """Give `digest` to the anomaly that has `former`, if the reports in it are of the failure that is arriving."""
    anomaly = Anomaly.objects.filter(fingerprint=former).first()
    if anomaly is None:
        return
    rows = Occurrence.objects.filter(Q(anomaly=anomaly, grouped_as=None) | Q(grouped_as=anomaly))
    rows = rows.filter(content__state="live").select_related("content").order_by("created_at")
    sample = vault.with_contents({*rows[:LOOKED_AT], *rows.reverse()[:LOOKED_AT]}, Details)
    if {_distinction(project, details) for _, details in sample} - {None} == {_distinction(project, arriving)}:
        with suppress(IntegrityError), transaction.atomic():  # Another delivery has just opened one.
            Anomaly.objects.filter(fingerprint=former).update(fingerprint=digest)


def _distinction(project: Project, details: Details) -> Hashable:
    """What today's fingerprint adds, as it reads once sanitized. None if that is no longer known."""
    payload = details.payload if isinstance(details.payload, dict) else {}
    if details.source == "sentry":
        return tuple(sentry.fingerprint_of(payload))
    if "circumstances" in payload:
        return tuple(payload["circumstances"].items())
    for span in (span for trace_id in details.trace_refs[:1] for span in traces.spans_kept(project, trace_id)):
        if span.span_id == payload.get("span_id"):
            return tuple(circumstances_of(span, next((each.type for each in thrown_in(span)), "")).items())
    return None
