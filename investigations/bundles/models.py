from django.db import models

from capsules.runs.models import Capsule
from capsules.vault.models import DigestField, SealedField
from projects.models import ProjectRow

A_PUBLIC_KEY = "An Ed25519 public key, checked to be one."


class TrustedKey(ProjectRow):
    """Another store's signing key, which an operator has vouched for."""

    key = models.CharField(max_length=44, db_comment=A_PUBLIC_KEY)
    removed_at = models.DateTimeField(null=True)


class ImportedBundle(models.Model):
    capsule = models.OneToOneField(Capsule, models.CASCADE, related_name="bundle")
    key = models.CharField(max_length=44, db_comment=A_PUBLIC_KEY)
    fixtures = SealedField()
    digest = DigestField(null=True, db_index=True, help_text="Of the file, so that it counts once.")
