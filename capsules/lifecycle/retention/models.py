from django.db import models

from capsules.vault.models import SealedField
from faultcap import seam
from projects.models import Actor, ProjectRow

JOB = "retention"
LONGEST_PIN_DAYS = 365


class RetentionPolicy(ProjectRow):
    """One version. Version 0, never saved, is the defaults."""

    version = models.PositiveIntegerField(default=0)
    days = models.JSONField(default=dict, db_comment="For each kind, a number of days or null.")
    longest_pin_days = models.PositiveIntegerField(default=LONGEST_PIN_DAYS)
    author = models.ForeignKey(Actor, models.PROTECT, related_name="+")

    class Meta:
        verbose_name_plural = "retention policies"
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_retention_policy_version")]

    def __str__(self) -> str:
        return f"Retention policy {self.version}"


class RetentionRun(ProjectRow):
    job = models.OneToOneField("capsules.Job", models.PROTECT, related_name="+")
    policy_version = models.PositiveIntegerField(null=True)
    expired = models.JSONField(null=True, db_comment="Counts by kind.")


class Pin(ProjectRow):
    content = SealedField()
    reason = SealedField()
    owner = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    until = models.DateTimeField()

    @property
    def is_active(self) -> bool:
        return self.until > seam.now()
