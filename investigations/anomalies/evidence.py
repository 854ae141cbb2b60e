"""What an anomaly offers to reproduce it from."""

from django.db.models import QuerySet

from capsules import vault
from investigations.anomalies.contents import Captured, Details
from investigations.anomalies.models import Anomaly, Import, Occurrence
from projects.models import Actor


def details_of(occurrence: Occurrence) -> Details:
    return vault.unseal(occurrence.content, Details)


def captured_in(holder: Occurrence | Import) -> Captured | None:
    """Its sanitized recording, or None if it came without one. Raises `Gone` if that has gone."""
    return vault.unseal(holder.recording, Captured) if holder.recording else None


def attachments(anomaly: Anomaly, *, actor: Actor) -> QuerySet[Import]:
    rows = Import.objects.visible_to(actor).filter(anomaly=anomaly, content__state="live")
    return rows.select_related("content", "sender").order_by("-created_at")
