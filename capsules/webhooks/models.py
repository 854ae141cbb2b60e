import msgspec
from django.db import models

from capsules import vault
from capsules.jobs.models import Job
from capsules.vault.models import SealedField
from projects.models import ProjectRow, ScopedRow


class Event(models.TextChoices):
    ANOMALY_CREATED = "anomaly.created"
    ANOMALY_REGRESSED = "anomaly.regressed"
    RUN_PAUSED = "run.paused"
    REGRESSION_FAILED = "regression.failed"


class Address(msgspec.Struct, frozen=True):
    url: str
    secret: str


class Webhook(ProjectRow):
    host = models.TextField(db_comment="Registered by an operator. The rest of the URL may be a secret, and is sealed.")
    events = models.JSONField(db_comment="Names of events.")
    content = SealedField()
    address = vault.unsealed("content", Address)


class Delivery(ScopedRow):
    webhook = models.ForeignKey(Webhook, models.PROTECT, related_name="deliveries")
    job = models.OneToOneField(Job, models.PROTECT)
    event = models.CharField(max_length=20, choices=Event)
    subject_id = models.UUIDField()
    path = models.TextField(db_comment="A page of ours, with ids only.")

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(fields=["project", "created_at", "id"])]
