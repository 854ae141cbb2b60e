"""Investigations, with their evidence, recipes and history."""

from functools import cached_property
from typing import Any

import msgspec
from django.db import models

from capsules import vault
from capsules.runs.models import Capsule, RegisteredTarget, Run
from capsules.vault.models import Sealed, SealedField
from faultcap.importers.types import Recording
from faultcap.privacy.report import Report
from faultcap.spec.recipe import Recipe
from investigations.anomalies.contents import Title
from projects.models import Actor, RowWithPage, ScopedRow


class Material(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One piece of evidence, sanitized."""

    recording: Recording | None = None
    payload: Any = None


class Origin(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known of a piece of evidence, sealed apart so that a page need not open a whole recording."""

    source: str
    sender: str
    summary: str
    lacks: list[str] = []
    trace_ids: list[str] = []
    report: Report


class Verified(msgspec.Struct, frozen=True, kw_only=True):
    sources: list[str]
    """Who sent each piece of evidence."""
    coverage: list[str]
    gaps: list[str]


class Written(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A version of the recipe, with its comments and layout."""

    text: str
    recipe: Recipe
    guesses: list[str] = []
    warnings: list[str] = []
    privacy_policy: str | None = None


class Investigation(RowWithPage):
    """Its evidence, recipes and notes are parts of its content, and go when that does."""

    class Stage(models.TextChoices):
        ADMITTED = "admitted"
        VERIFIED = "source_verified"
        REPRODUCED = "reproduced"
        MINIMIZED = "minimized"
        PROMOTED = "promoted"

    anomaly = models.OneToOneField("investigations.Anomaly", models.SET_NULL, null=True, related_name="investigation")
    content = SealedField()
    new_title = SealedField(null=True, on_delete=models.SET_NULL, help_text="Once a rule has corrected the first.")
    admitted_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    stage = models.CharField(max_length=20, choices=Stage, default=Stage.ADMITTED, help_text="The furthest reached.")
    target = models.ForeignKey(RegisteredTarget, models.PROTECT, null=True, related_name="+")
    build = models.TextField(blank=True, db_comment="A name from a target file, which only an operator writes.")
    case = models.ForeignKey("investigations.RegressionCase", models.SET_NULL, null=True, related_name="investigations")

    class Meta:
        indexes = [models.Index(fields=["project", "created_at", "id"])]

    @property
    def heading(self) -> Sealed:
        return self.new_title or self.content

    @cached_property
    def title(self) -> str:
        return vault.unseal(self.heading, Title).title

    @property
    def current(self) -> "RecipeVersion | None":
        return self.versions.select_related("content", "author").order_by("number").last()


class Part(ScopedRow):
    """A row of one investigation, numbered within it."""

    number = models.PositiveIntegerField()

    class Meta:
        abstract = True


class Evidence(Part):
    """The investigation's own copy, which outlasts the report that it was taken from."""

    investigation = models.ForeignKey(Investigation, models.CASCADE, related_name="evidence")
    content = SealedField()
    details = SealedField()
    original = SealedField(null=True, on_delete=models.SET_NULL, help_text="The occurrence that it was taken from.")
    raw = SealedField(null=True, on_delete=models.SET_NULL, help_text="The upload as it came, while that is kept.")
    contextual = models.BooleanField(help_text="It shows what happened, but no pre-state can be rebuilt from it.")
    added_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    material = vault.unsealed("content", Material)
    origin = vault.unsealed("details", Origin)

    class Meta:
        verbose_name_plural = "evidence"


class Verification(Part):
    investigation = models.ForeignKey(Investigation, models.CASCADE, related_name="verifications")
    content = SealedField()
    pieces = models.PositiveIntegerField(help_text="How many pieces of evidence it covered.")
    gaps = models.PositiveIntegerField()
    verified_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    accepted_by = models.ForeignKey(Actor, models.PROTECT, null=True, related_name="+")
    verified = vault.unsealed("content", Verified)

    @property
    def has_open_gaps(self) -> bool:
        return bool(self.gaps) and self.accepted_by_id is None


class RecipeVersion(Part):
    class Way(models.TextChoices):
        DRAFTED = "drafted"
        WRITTEN = "written"
        REPORTED = "reported"
        MINIMIZED = "minimized"
        EXPLORED = "explored"
        CUT = "cut"

    investigation = models.ForeignKey(Investigation, models.CASCADE, related_name="versions")
    content = SealedField()
    origin = models.CharField(max_length=10, choices=Way)
    author = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    written = vault.unsealed("content", Written)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["investigation", "number"], name="one_recipe_version")]


class Reproduction(Part):
    """An attempt to reproduce the failure with one version of the recipe."""

    investigation = models.ForeignKey(Investigation, models.CASCADE, related_name="reproductions")
    version = models.ForeignKey(RecipeVersion, models.CASCADE, related_name="reproductions")
    run = models.ForeignKey(Run, models.CASCADE, related_name="reproductions")

    def recipe(self) -> Recipe:
        return self.version.written.recipe

    @property
    def capsule(self) -> Capsule | None:
        return self.run.capsule


class Entry(Part):
    """A note or an action, in one history."""

    investigation = models.ForeignKey(Investigation, models.CASCADE, related_name="history")
    actor = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    action = models.SlugField()
    subject = models.ForeignKey(Actor, models.PROTECT, null=True, related_name="+")
    link = models.CharField(max_length=300, blank=True, db_comment="The path of a page: a route and ids.")
    figure = models.PositiveIntegerField(null=True, help_text="The version or the count that it is about.")
    content = SealedField(null=True)

    class Meta:
        verbose_name = "history entry"
