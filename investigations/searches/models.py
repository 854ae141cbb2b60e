from functools import cached_property

import msgspec
from django.db import models
from django.urls import reverse

from capsules import vault
from capsules.jobs.models import Job
from capsules.runs.contents import Headline, RunInput
from capsules.runs.models import FROM_A_TARGET, Capsule, RegisteredTarget, Run
from capsules.vault.models import SealedField
from faultcap.search import provenance, report
from faultcap.search.disguise.report import Disguising
from faultcap.spec.common import Scalar
from faultcap.spec.fixtures import Fixture
from faultcap.spec.journal import Journal
from faultcap.spec.recipe import Recipe
from investigations.workflow.models import Investigation
from projects.models import ProjectRow, ScopedRow

NOT_AN_ATTEMPT = models.Q(search_attempt=None)
"""For runs. One search makes hundreds under its recipe's title, and those that lost the bug read "passed"."""


class DisguisedForm(msgspec.Struct, frozen=True):
    recipes: list[Recipe]
    """The original, and perhaps the minimized one."""
    fixtures: list[Fixture]
    journals: list[Journal]
    """For each recipe, that of a run in which it failed."""


class Search(ScopedRow):
    """A minimization, a disguise or an exploration. Its attempts, their runs and its report are part of its content."""

    class Kind(models.TextChoices):
        MINIMIZATION = "minimization"
        EXPLORATION = "exploration"
        DISGUISE = "disguise"

    kind = models.CharField(max_length=12, choices=Kind)
    job = models.OneToOneField(Job, models.PROTECT)
    target = models.ForeignKey(RegisteredTarget, models.PROTECT, related_name="+")
    build = models.TextField(db_comment=FROM_A_TARGET)
    passes_on = models.TextField(blank=True, db_comment=FROM_A_TARGET)
    seed = models.PositiveIntegerField(default=0)
    max_runs = models.PositiveIntegerField()
    max_seconds = models.PositiveIntegerField()
    content = SealedField(help_text="The recipe that it starts from.")
    headline = SealedField()
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+", help_text="Whose recipe that is.")
    investigation = models.ForeignKey(Investigation, models.PROTECT, null=True, related_name="searches")
    original = models.ForeignKey(Capsule, models.PROTECT, null=True, related_name="minimizations")
    minimized = models.OneToOneField(Capsule, models.PROTECT, null=True, related_name="minimized_by")
    sealed_report = SealedField(null=True)
    sealed_form = SealedField(null=True)
    basis = models.CharField(
        max_length=80, blank=True, db_comment="A digest of the ids of what a disguise was made of."
    )
    anomalies = models.JSONField(default=list, db_comment="For each failure found, the id of its anomaly.")
    given = vault.unsealed("content", RunInput)

    class Meta:
        verbose_name_plural = "searches"

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.short_id}"

    def get_absolute_url(self) -> str:
        return reverse(self.kind, args=[self.project.slug, self.id])

    def variables_on(self, build: str) -> dict[str, Scalar]:
        """A run's variables belong to the build that it ran on. On another they could bring the bug along."""
        return self.given.variables if self.run and build == self.run.build else {}

    @property
    def variables(self) -> dict[str, Scalar]:
        return self.variables_on(self.build)

    @cached_property
    def minimization(self) -> provenance.Minimization | None:
        return vault.unseal(self.sealed_report, provenance.Minimization) if self.sealed_report else None

    @cached_property
    def exploration(self) -> report.Exploration | None:
        return vault.unseal(self.sealed_report, report.Exploration) if self.sealed_report else None

    @cached_property
    def disguise(self) -> Disguising | None:
        return vault.unseal(self.sealed_report, Disguising) if self.sealed_report else None

    @cached_property
    def form(self) -> DisguisedForm | None:
        return vault.unseal(self.sealed_form, DisguisedForm) if self.sealed_form else None

    @property
    def obstacle(self) -> str:
        """Why it ended with no report."""
        if self.sealed_report_id:
            return ""
        ended = "" if self.job.in_progress else self.job.detail or f"Its job was {self.job.state}."
        return vault.unseal(self.headline, Headline).reason or ended


class SearchAttempt(ProjectRow):
    """One candidate or variant, with the run that decided it."""

    search = models.ForeignKey(Search, models.CASCADE, null=True, related_name="attempts")
    """None once its job has been started again, as after a worker was killed."""
    number = models.PositiveIntegerField()
    verdict = models.SlugField(db_index=False)
    run = models.OneToOneField(Run, models.PROTECT, related_name="search_attempt")
    content = SealedField()
