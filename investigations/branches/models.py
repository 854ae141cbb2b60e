from functools import cached_property

from django.db import models
from django.urls import reverse

from capsules import vault
from capsules.runs.models import Run
from capsules.vault.models import DigestField, SealedField
from fixtures_app.fixtures.models import Replay, ToolFixture
from projects.models import Actor, ProjectQuerySet, ScopedRow


class Branch(ScopedRow):
    """Only its name is its own. What it changes is read from its runs, so that the two cannot disagree."""

    earlier = models.ForeignKey(
        Run, models.PROTECT, null=True, related_name="branches", help_text="The run that it is replayed against."
    )
    replaces = models.ForeignKey(
        ToolFixture, models.PROTECT, null=True, related_name="+", help_text="The fixture that it tries another for."
    )
    name_key = DigestField(null=True, db_index=True)
    content = SealedField()
    created_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")

    class Meta:
        verbose_name_plural = "branches"
        indexes = [models.Index(fields=["project", "created_at", "id"])]

    def __str__(self) -> str:
        return f"Branch {self.short_id}"

    def get_absolute_url(self) -> str:
        return reverse("branch", args=[self.project.slug, self.id])

    @cached_property
    def name(self) -> str:
        return vault.unseal(self.content, str)

    @property
    def runs(self) -> ProjectQuerySet[Run]:
        return Run.objects.filter(replay__branch=self.id).select_related("job", "project").order_by("-created_at")


def branch_holding(run: Run) -> Branch | None:
    on = Replay.objects.filter(run=run).values("branch")
    return Branch.objects.select_related("content", "earlier__content").filter(pk__in=on).first()
