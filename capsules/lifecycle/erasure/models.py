from uuid import UUID

from django.db import models
from django.urls import reverse

from capsules import vault
from capsules.lifecycle.erasure.sought import Sought
from capsules.vault.matching.subjects import Needle
from capsules.vault.models import SealedField
from projects.models import Actor, ProjectRow

JOB = "erasure"
SEARCH_JOB = "erasure_search"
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
    def identifiers(self) -> list[Sought]:
        return [Sought.read(stored) for stored in self.sought]

    @property
    def needles(self) -> list[Needle]:
        return [needle for identifier in self.identifiers for needle in identifier.in_text]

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


class SearchPart(models.Model):
    """The payloads of one kind from one span of time, for any worker to search. It lasts as long as the search."""

    job = models.OneToOneField("capsules.Job", models.CASCADE, primary_key=True, related_name="+")
    erasure = models.ForeignKey(Erasure, models.CASCADE, related_name="+")
    kind = models.SlugField(db_index=False)
    since = models.DateTimeField(null=True)
    until = models.DateTimeField(null=True)
    result = models.JSONField(null=True, db_comment="Ids and keyed hashes.")


def doubtful_digests(project_id: UUID) -> list[tuple[UUID, str]]:
    """Format 1 turned these away too."""
    erasures = Erasure.objects.filter(project=project_id, dry_run=False)
    return [
        (erasure.id, each.needle.digest)
        for erasure in erasures
        for sought in erasure.identifiers
        for each in sought.doubtful
        if not any(each.needle in other.needles for other in erasure.identifiers)
    ]
