from django.db import models

from capsules import vault
from capsules.jobs.registry import HANDLERS
from capsules.vault.models import SealedField
from faultcap import seam
from projects.models import Actor, RowWithPage


class Job(RowWithPage):
    """One piece of work. The feature's own row points here, and says what the work is."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        PAUSED = "paused"
        FINISHED = "finished"
        CANCELLED = "cancelled"
        FAILED = "failed"

    class Queue(models.TextChoices):
        RUNS = "runs"
        UPKEEP = "upkeep"

    kind = models.SlugField(db_index=False)
    queue = models.CharField(max_length=6, choices=Queue)
    actor = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    state = models.CharField(max_length=9, choices=State, default=State.QUEUED)
    attempts = models.PositiveIntegerField(default=0)
    lease = models.UUIDField(null=True, help_text="Names the one attempt that may commit.")
    due_at = models.DateTimeField(
        default=seam.now, help_text="When a queued job may start, or a running one's lease runs out."
    )
    cancel_requested = models.BooleanField(default=False)
    progress = models.JSONField(default=dict, db_comment="Counts, and the names of stages.")
    error = models.SlugField(blank=True, db_index=False)
    explanation = SealedField(null=True, on_delete=models.SET_NULL)
    ended_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["state", "queue", "due_at"]),
            models.Index(fields=["project", "created_at", "id"]),
            models.Index(fields=["kind", "created_at"]),
            models.Index(fields=["ended_at"]),
        ]

    @property
    def in_progress(self) -> bool:
        """Whether it will move on by itself, so that a page should poll."""
        return self.state in (self.State.QUEUED, self.State.RUNNING)

    @property
    def has_ended(self) -> bool:
        return self.ended_at is not None

    @property
    def can_cancel(self) -> bool:
        return not self.has_ended and not self.cancel_requested and HANDLERS[self.kind].cancel_role is not None

    @property
    def detail(self) -> str | None:
        """Why it failed, for as long as that is kept."""
        return next(iter(vault.unseal_many([self.explanation], str).values()), None)


class Schedule(models.Model):
    """When a periodic task last began and last succeeded, whichever worker ran it."""

    name = models.TextField(primary_key=True, db_comment="The name of a function of ours.")
    began_at = models.DateTimeField()
    succeeded_at = models.DateTimeField(null=True)
