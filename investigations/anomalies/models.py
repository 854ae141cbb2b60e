"""Anomalies and their occurrences, and the uploads and traces that they come from."""

from contextlib import suppress
from uuid import UUID

from django.db import models
from django.db.models import Q
from django.urls import reverse

from capsules.vault.errors import Gone
from capsules.vault.models import DigestField, SealedField, State
from projects.errors import NotFound
from projects.models import Actor, ProjectQuerySet, RowWithPage, ScopedRow


class Status(models.TextChoices):
    UNTRIAGED = "untriaged"
    REGRESSED = "regressed"
    INVESTIGATING = "investigating"
    RESOLVED = "resolved"
    DISMISSED = "dismissed"
    MERGED = "merged"


class Rank(models.IntegerChoices):
    """A status's place in the inbox, as a column that an index can sort by."""

    WAITING = 0
    TAKEN = 1
    CLOSED = 2


RANKS = {
    Status.UNTRIAGED: Rank.WAITING,
    Status.REGRESSED: Rank.WAITING,
    Status.INVESTIGATING: Rank.TAKEN,
    Status.RESOLVED: Rank.CLOSED,
    Status.DISMISSED: Rank.CLOSED,
    Status.MERGED: Rank.CLOSED,
}


class Channel(models.TextChoices):
    """How a report arrived. Unlike its `source`, the sender does not choose it."""

    API = "api", "REST API"
    SENTRY = "sentry", "Sentry SDK"
    OTLP = "otlp", "OTLP exporter"
    UPLOAD = "upload", "Upload"
    FAULTCAP = "faultcap", "Faultcap"


class Anomaly(RowWithPage):
    """Its content is a heading, taken from one occurrence and part of it. When that goes, another gives the next."""

    content = SealedField()
    new_title = SealedField(null=True, on_delete=models.SET_NULL, help_text="One that somebody typed.")
    source = DigestField(null=True, db_index=True, help_text="Of its heading's source.")
    lost_heading = models.BooleanField(default=False)
    fingerprint = DigestField(help_text="Empty once no occurrence is left.")
    status = models.CharField(max_length=13, choices=Status, default=Status.UNTRIAGED)
    rank = models.SmallIntegerField(choices=Rank, default=Rank.WAITING)
    status_changed_at = models.DateTimeField(null=True)
    status_changed_by = models.ForeignKey(Actor, models.PROTECT, null=True, related_name="+", db_index=False)
    status_before = models.CharField(max_length=13, choices=Status, default=Status.UNTRIAGED)
    reason = SealedField(null=True, help_text="Why it was dismissed.")
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, related_name="merged")
    count = models.BigIntegerField()
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()

    class Meta:
        verbose_name_plural = "anomalies"
        constraints = [
            models.UniqueConstraint(fields=["fingerprint"], condition=~Q(fingerprint=""), name="one_anomaly")
        ]
        indexes = [
            models.Index(fields=["fingerprint"]),
            models.Index(fields=["project", "rank", "-last_seen", "-id"]),
            *(models.Index(fields=["project", key, "-id"]) for key in ("-last_seen", "-first_seen", "-count")),
            models.Index(fields=["project", "created_at", "id"]),
            models.Index(fields=["project"], condition=Q(lost_heading=True), name="anomalies_to_retitle"),
        ]

    @property
    def holder(self) -> "Anomaly":
        """Itself or, while it is merged, the anomaly that has its occurrences."""
        return self.merged_into.holder if self.merged_into else self

    def family(self) -> list[UUID]:
        """Its id, and those of all that were merged into it, however indirectly."""
        ids, level = [], [self.id]
        while level:
            ids += level
            level = list(Anomaly.objects.filter(merged_into__in=level).values_list("id", flat=True))
        return ids

    def reports(self) -> "models.QuerySet[Occurrence]":
        """Its occurrences, wherever a merge has put them."""
        return (
            Occurrence.objects.filter(grouped_as__in=self.family()) if self.merged_into_id else self.occurrences.all()
        )


class Import(RowWithPage):
    """One uploaded file. With `anomaly`, it is evidence attached to that one, and made none of its own."""

    content = SealedField()
    raw = SealedField(null=True, help_text="The file as it came, for admins only.")
    recording = SealedField(null=True)
    format = models.SlugField(db_index=False)
    anomaly = models.ForeignKey(Anomaly, models.PROTECT, null=True, related_name="attachments")
    sender = models.ForeignKey(Actor, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        indexes = [models.Index(fields=["project", "created_at", "id"])]


class ErasedOccurrence(ScopedRow):
    """Has an erased occurrence's id, so that a link to it can say when it went. One that expires leaves nothing."""

    erased_at = models.DateTimeField()


class OccurrenceQuerySet(ProjectQuerySet["Occurrence"]):
    def get_for(self, actor: Actor, id: UUID | str) -> "Occurrence":
        try:
            return super().get_for(actor, id)
        except NotFound as missing:
            with suppress(NotFound):
                raise Gone("occurrence", State.ERASED, ErasedOccurrence.objects.get_for(actor, id).erased_at) from None
            raise missing


class Occurrence(ScopedRow):
    """One report. Every one is kept, until retention or an erasure takes it."""

    anomaly = models.ForeignKey(Anomaly, models.PROTECT, related_name="occurrences", db_index=False)
    grouped_as = models.ForeignKey(
        Anomaly, models.PROTECT, null=True, related_name="+", db_index=False, help_text="Its own, while that is merged."
    )
    content = SealedField()
    recording = SealedField(null=True)
    release = DigestField(null=True, help_text="Empty if it names none.")
    upload = models.ForeignKey(Import, models.PROTECT, null=True, related_name="+", db_index=False)
    sender = models.ForeignKey(Actor, models.PROTECT, related_name="+", db_index=False)
    channel = models.CharField(max_length=8, choices=Channel)
    event = DigestField(null=True, help_text="Of the sender's own id, so that a retry counts once.")
    completeness = models.SmallIntegerField(default=0)

    objects = OccurrenceQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        constraints = [models.UniqueConstraint(fields=["event"], name="one_occurrence_an_event")]
        indexes = [
            models.Index(fields=["anomaly", "created_at", "id"]),
            models.Index(fields=["anomaly", "sender"]),
            models.Index(fields=["release", "anomaly"]),
            models.Index(
                fields=["grouped_as", "created_at"], condition=Q(grouped_as__isnull=False), name="merged_away"
            ),
            models.Index(
                fields=["anomaly", "completeness", "created_at"], condition=Q(completeness__gt=0), name="most_complete"
            ),
        ]

    def get_absolute_url(self) -> str:
        return f"{reverse('anomaly', args=[self.project.slug, self.anomaly_id])}?occurrence={self.id}"


class TracePart(ScopedRow):
    """The spans of one trace that arrived together."""

    content = SealedField()
    trace = DigestField(null=True, db_index=True, help_text="Of the trace's id.")
