from functools import cached_property
from typing import get_args

import msgspec
from django.db import models
from django.urls import reverse

from capsules import vault
from capsules.jobs.models import Job
from capsules.runs.models import FROM_A_TARGET, RegisteredTarget, Run, revoked_answers
from capsules.vault.models import SealedField
from faultcap.comparing import Learning
from faultcap.judge.compare import comparison
from faultcap.judge.compare.scopes import Verdict
from faultcap.spec.policy import Policy
from faultcap.spec.recipe import Recipe
from projects.models import Actor, ProjectRow, RowWithPage

VERDICTS = [(verdict, verdict) for verdict in get_args(Verdict)]


class ComparatorPolicy(ProjectRow):
    """One version of a project's policy. The newest is in force, and none is ever changed."""

    version = models.PositiveIntegerField()
    content = SealedField()
    saved_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    policy = vault.unsealed("content", Policy)

    class Meta:
        verbose_name = "comparator policy"
        verbose_name_plural = "comparator policies"
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_comparator_version")]

    def __str__(self) -> str:
        return f"Version {self.version}"

    def get_absolute_url(self) -> str:
        return f"{reverse('comparator-policy', args=[self.project.slug])}?version={self.version}"


class ComparisonInput(msgspec.Struct, frozen=True, kw_only=True):
    recipe: Recipe
    policy: Policy
    privacy_policy: str | None = None


class Comparison(RowWithPage):
    """A paired observation. It links two runs, each of which keeps its own journal and traces."""

    target = models.ForeignKey(RegisteredTarget, models.PROTECT, related_name="+")
    baseline = models.TextField(db_comment=FROM_A_TARGET)
    candidate = models.TextField(db_comment=FROM_A_TARGET)
    policy = models.ForeignKey(
        ComparatorPolicy, models.PROTECT, null=True, related_name="+", help_text="None for the default, or a one-off."
    )
    started_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    job = models.OneToOneField(Job, models.PROTECT)
    content = SealedField()
    headline = SealedField()
    baseline_run = models.OneToOneField(Run, models.PROTECT, null=True, related_name="+")
    candidate_run = models.OneToOneField(Run, models.PROTECT, null=True, related_name="+")
    verdict = models.CharField(max_length=13, choices=VERDICTS, blank=True)
    sealed_result = SealedField(null=True)
    given = vault.unsealed("content", ComparisonInput)

    class Meta:
        indexes = [models.Index(fields=["project", "created_at", "id"])]

    @cached_property
    def result(self) -> comparison.Comparison | None:
        for withheld in revoked_answers(
            Run.objects.filter(pk__in=[self.baseline_run_id, self.candidate_run_id])
        ).values():
            raise withheld
        return vault.unseal(self.sealed_result, comparison.Comparison) if self.sealed_result else None

    @property
    def sides(self) -> list[Run]:
        return [run for run in (self.baseline_run, self.candidate_run) if run]

    @property
    def tone(self) -> str:
        """Sameness alone is not green: the candidate must have passed too."""
        outcome = self.candidate_run.outcome if self.candidate_run else ""
        if self.verdict == "drift" or outcome == "assertion_failed":
            return "bad"
        return "good" if (self.verdict, outcome) == ("identical", "passed") else "unknown"

    @property
    def summary(self) -> str | None:
        if not (self.baseline_run and self.candidate_run):
            return None
        return comparison.summary(self.verdict, self.baseline_run.outcome, self.candidate_run.outcome)


class PolicyProposal(RowWithPage):
    """The rules learnt by running a comparison's baseline against itself. None applies until it is accepted."""

    comparison = models.ForeignKey(Comparison, models.PROTECT, related_name="proposals")
    job = models.OneToOneField(Job, models.PROTECT)
    sealed_result = SealedField(null=True)
    accepted_as = models.ForeignKey(ComparatorPolicy, models.PROTECT, null=True, related_name="proposals")

    def __str__(self) -> str:
        return f"Proposal {self.short_id}"

    @cached_property
    def result(self) -> Learning | None:
        vault.require(self.comparison.content)
        return vault.unseal(self.sealed_result, Learning) if self.sealed_result else None
