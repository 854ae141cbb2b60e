from django.db import models
from django.urls import reverse

from capsules import vault
from capsules.vault.models import SealedField
from capsules.vault.subjects import Needle
from projects.models import Actor, ProjectRow

JOB = "erasure"
PREVIEW_KIND = "erasure_preview"


class Erasure(ProjectRow):
    """A preview, or an erasure. An erasure's row is made from the erasure log, so a restore makes it again."""

    class Of(models.TextChoices):
        SUBJECT = "subject"
        CAPSULE = "capsule"
        PROJECT = "project"

    of = models.CharField(max_length=7, choices=Of)
    dry_run = models.BooleanField(default=False)
    actor = models.ForeignKey(Actor, models.PROTECT, related_name="+", verbose_name="asked for by")
    job = models.OneToOneField("capsules.Job", models.PROTECT, related_name="+")
    sought = models.JSONField(default=list, db_comment="For each identifier, its type and its keyed hashes.")
    capsule_id = models.UUIDField(null=True)
    sealed_id = models.UUIDField(null=True, help_text="The capsule's content.")
    preview = models.JSONField(null=True, db_comment="Counts and ids.")
    alongside = SealedField(null=True, on_delete=models.SET_NULL)
    tally = models.JSONField(default=dict, db_comment="Counts of what has been destroyed so far.")
    receipt = models.JSONField(null=True, db_comment="Counts, ids and our own sentences.")
    repeat_due = models.BooleanField(default=False, help_text="It finished on other data than was since restored.")
    lifted_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["project", "created_at", "id"])]

    def __str__(self) -> str:
        return f"{'Preview' if self.dry_run else 'Erasure'} {self.short_id}"

    def get_absolute_url(self) -> str:
        return reverse("erasure", args=[self.project.slug, self.id])

    @property
    def needles(self) -> list[Needle]:
        return [Needle(*needle) for identifier in self.sought for needle in identifier["needles"]]

    @property
    def is_done(self) -> bool:
        return (self.preview if self.dry_run else self.receipt) is not None

    @property
    def state(self) -> str:
        return "finished" if self.is_done else self.job.state

    @property
    def state_label(self) -> str:
        return "incomplete" if self.state == "failed" else self.state

    @property
    def can_lift(self) -> bool:
        return bool(self.receipt) and self.of != self.Of.CAPSULE and not self.lifted_at

    @property
    def seen_alongside(self) -> list[str]:
        return next(iter(vault.unseal_many([self.alongside], list[str]).values()), [])
