from django.db import models

from capsules import vault
from capsules.vault.models import SealedField
from faultcap.privacy.policy import Policy
from projects.models import Actor, ProjectRow


class PrivacyRules(ProjectRow):
    """One version of a project's privacy policy."""

    number = models.PositiveIntegerField()
    content = SealedField()
    changed_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    policy = vault.unsealed("content", Policy)

    class Meta:
        app_label = "investigations"  # Its table and its admin page were released under that label.
        verbose_name = "privacy policy"
        verbose_name_plural = "privacy policies"
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_privacy_version")]
