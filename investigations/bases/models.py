from functools import cached_property

import msgspec
from django.db import models

from capsules import vault
from capsules.vault.models import SealedField
from faultcap.imported_bases.sanitizing import ColumnReport
from projects.models import Actor, RowWithPage


class BaseDetails(msgspec.Struct, frozen=True, kw_only=True):
    title: str
    path: str
    """Where the file goes in a workspace."""
    policy: str
    columns: list[ColumnReport]
    warnings: list[str] = []


class ImportedBase(RowWithPage):
    target_name = models.CharField(
        max_length=100, db_comment="A name from a target file, which only an operator writes."
    )
    rows = models.PositiveIntegerField()
    content = SealedField(help_text="The sanitized database. The file that was uploaded is never stored.")
    sealed_details = SealedField()
    reduced_from = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    imported_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")

    @cached_property
    def details(self) -> BaseDetails:
        vault.require(self.content)
        return vault.unseal(self.sealed_details, BaseDetails)
