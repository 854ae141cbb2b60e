from django.db import models

from capsules import vault
from capsules.runs.models import Run
from capsules.vault.models import DigestField, SealedField
from fixtures_app.fixtures.models import Replay, ToolFixture
from projects.models import Actor, ProjectQuerySet, RowWithPage


class Branch(RowWithPage):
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
    name = vault.unsealed("content", str)

    class Meta:
        verbose_name_plural = "branches"
        indexes = [models.Index(fields=["project", "created_at", "id"])]

    @property
    def runs(self) -> ProjectQuerySet[Run]:
        return Run.objects.filter(replay__branch=self.id).select_related("job", "project").order_by("-created_at")


def branch_holding(run: Run) -> Branch | None:
    on = Replay.objects.filter(run=run).values("branch")
    return Branch.objects.select_related("content", "earlier__content").filter(pk__in=on).first()
