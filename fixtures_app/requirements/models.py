from typing import Self

import msgspec
from django.db import models
from django.urls import reverse

from capsules import vault
from capsules.runs.models import FROM_A_TARGET, Run
from capsules.vault.models import DigestField, SealedField
from faultcap.spec.result import Requirement
from faultcap.spec.target import Dependency
from fixtures_app.fixtures.models import ToolFixture
from projects.models import Actor, ProjectQuerySet, ScopedRow


class Miss(msgspec.Struct, frozen=True, kw_only=True):
    """The call that nothing answered."""

    call: Requirement
    event: int
    step: str | None
    """The step that was under way."""
    in_setup: bool


class RequirementQuerySet(ProjectQuerySet["FixtureRequirement"]):
    def open(self) -> Self:
        return self.filter(answered_at=None, run__job__state="paused", content__state="live")

    def for_reading(self) -> Self:
        return self.select_related("content", "run__job", "run__project", "answered_by", "project")


class FixtureRequirement(ScopedRow):
    run = models.ForeignKey(Run, models.PROTECT, related_name="requirements")
    tool = models.TextField(db_comment=FROM_A_TARGET)
    call_key = DigestField(null=True, db_index=True)
    content = SealedField()
    answered_at = models.DateTimeField(null=True)
    answered_by = models.ForeignKey(Actor, models.PROTECT, null=True, related_name="+")
    fixture = models.ForeignKey(
        ToolFixture, models.PROTECT, null=True, related_name="+", help_text="None if its answer was a live call."
    )
    miss = vault.unsealed("content", Miss)

    objects = RequirementQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        verbose_name = "requirement"
        indexes = [models.Index(fields=["project", "created_at", "id"])]

    def __str__(self) -> str:
        return f"Requirement {self.short_id}, for {self.tool}"

    def get_absolute_url(self) -> str:
        return reverse("fixture-requirement", args=[self.project.slug, self.id])

    @property
    def dependency(self) -> Dependency:
        return self.run.target.spec.dependencies[self.tool]

    @property
    def state(self) -> str:
        """`closed` if its run ended without an answer."""
        if self.answered_at:
            return "answered"
        return "open" if self.run.state == "paused" else "closed"
