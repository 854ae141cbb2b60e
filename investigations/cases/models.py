"""Investigations, with their recipes and history, and a project's privacy rules."""

from django.db import models

from capsules.vault.models import SealedField
from projects.models import Actor, ProjectRow, ScopedRow


class PrivacyRules(ProjectRow):
    """One version of a project's privacy policy."""

    number = models.PositiveIntegerField()
    content = SealedField()
    changed_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")

    class Meta:
        verbose_name = "privacy policy"
        verbose_name_plural = "privacy policies"
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_privacy_version")]


class Investigation(ScopedRow):
    """All else here is part of its content, and goes when that does."""

    content = SealedField()
    admitted_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
