from django.db import models
from django.urls import reverse

from capsules.jobs.models import Job
from capsules.runs.models import FROM_A_TARGET, OUTCOMES, Capsule, RegisteredTarget, Run
from capsules.vault.models import Sealed, SealedField
from projects.models import Actor, ProjectRow


class RegressionCase(ProjectRow):
    """A promoted capsule, which the whole project can see. Its row outlives its content, so a gate sees it go."""

    class Proof(models.TextChoices):
        PENDING = "pending"
        PROVEN = "proven"
        LOST = "lost"

    capsule = models.ForeignKey(Capsule, models.PROTECT, related_name="regression_cases")
    minimized = models.ForeignKey(Capsule, models.PROTECT, null=True, related_name="+")
    minimized_gates = models.BooleanField(default=False, help_text="Whether it has passed on some build.")
    target_name = models.CharField(max_length=100, db_comment=FROM_A_TARGET)
    content = SealedField()
    form = SealedField(help_text="Its recipes and fixtures as they leave the store.")
    new_label = SealedField(null=True, help_text="Its name and title, if it was disguised after its promotion.")
    remains = SealedField(null=True, help_text="The recorded values that remain in that form.")
    proof = models.CharField(max_length=10, choices=Proof.choices, help_text="Whether that form still fails.")
    proof_job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="proved_case")
    proof_run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    exported_to = models.ManyToManyField(Actor, related_name="+")
    promoted_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    open_until = models.DateField(null=True)
    retired_at = models.DateTimeField(null=True)
    retired_by = models.ForeignKey(Actor, models.PROTECT, null=True, related_name="+")
    retirement = SealedField(null=True)

    def __str__(self) -> str:
        return f"case-{self.short_id}"

    @property
    def sealed_label(self) -> Sealed:
        return self.new_label or self.content

    def get_absolute_url(self) -> str:
        return reverse("regression-case", args=[self.project.slug, self.id])


class LostCase(ProjectRow):
    """What is known of a case that a restore left behind. It has that case's id, and `created_at` is its promotion."""

    target_name = models.CharField(max_length=100, db_comment=FROM_A_TARGET)
    retired_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"case-{self.short_id}"


class CorpusRun(ProjectRow):
    """Some or all cases of one target, run against a candidate."""

    job = models.OneToOneField(Job, models.PROTECT)
    target = models.ForeignKey(RegisteredTarget, models.PROTECT, related_name="+")
    build = models.TextField(db_comment=FROM_A_TARGET)
    cases = models.ManyToManyField(RegressionCase, related_name="+")
    variants = models.BooleanField(default=False)

    def get_absolute_url(self) -> str:
        return reverse("corpus-run", args=[self.project.slug, self.id])


class CaseRun(ProjectRow):
    """What came of one of a case's recipes in a corpus run."""

    class Part(models.TextChoices):
        ORIGINAL = "original"
        MINIMIZED = "minimized"
        VARIANT = "variant"

    corpus_run = models.ForeignKey(CorpusRun, models.PROTECT, related_name="case_runs")
    case = models.ForeignKey(RegressionCase, models.PROTECT, related_name="case_runs")
    part = models.CharField(max_length=10, choices=Part.choices)
    gates = models.BooleanField()
    outcome = models.CharField(max_length=20, choices=OUTCOMES)
    reason = SealedField(null=True)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    build_version = models.CharField(max_length=80, blank=True, db_comment="The digest of an operator's target.")


class ReportedResult(ProjectRow):
    """What a gate in CI said of a case."""

    case = models.ForeignKey(RegressionCase, models.PROTECT, related_name="reported_results")
    outcome = models.CharField(max_length=20, choices=OUTCOMES)
    reported_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    content = SealedField(help_text="Its build, commit and link.")


class PushedCase(ProjectRow):
    """A case that was made in git, and is offered to the corpus."""

    target = models.ForeignKey(RegisteredTarget, models.PROTECT, related_name="+")
    content = SealedField()
    job = models.OneToOneField(Job, models.PROTECT)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    pushed_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    decided_at = models.DateTimeField(null=True)
