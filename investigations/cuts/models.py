from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from django.db import models

from capsules import vault
from capsules.jobs.models import Job
from capsules.runs.models import FROM_A_TARGET, RegisteredTarget
from capsules.vault.models import DigestField, SealedField
from faultcap.cut import result
from faultcap.importers.types import Recording
from investigations.anomalies.models import Anomaly
from investigations.workflow.models import Investigation, RecipeVersion
from projects.models import ProjectRow, RowWithPage

FROM_AN_OPERATOR = "Given by an operator, on the command line."


class Access(msgspec.Struct, frozen=True):
    address: str
    """A URL without its password, or the path of a file."""
    password: str = ""

    @property
    def file(self) -> Path | None:
        return None if "://" in self.address else Path(self.address)


class Reported(msgspec.Struct, frozen=True, kw_only=True):
    """A report as the store holds it, which is sanitized."""

    payload: Any = None
    recording: Recording | None = None
    trace_ids: list[str] = []
    occurred_at: datetime | None = None


class Source(ProjectRow):
    name = models.TextField(db_comment=FROM_AN_OPERATOR)
    target_name = models.TextField(db_comment=FROM_A_TARGET)
    build = models.TextField(db_comment=FROM_A_TARGET, help_text="The one that runs on this data.")
    database = models.TextField(db_comment=FROM_A_TARGET)
    most_rows = models.PositiveIntegerField(null=True)
    query_seconds = models.PositiveIntegerField()
    daily_cuts = models.PositiveIntegerField(default=0, help_text="How many new anomalies are tried in 24 hours.")
    automatic_since = models.DateTimeField(null=True)
    content = SealedField()
    access = vault.unsealed("content", Access)

    def __str__(self) -> str:
        return self.name


class Cut(RowWithPage):
    """Its content is the report. What was typed for it and what it found are parts of that, and no raw row is."""

    job = models.OneToOneField(Job, models.PROTECT)
    source = models.ForeignKey(Source, models.PROTECT, related_name="cuts")
    target = models.ForeignKey(RegisteredTarget, models.PROTECT, related_name="+")
    build = models.TextField(db_comment=FROM_A_TARGET)
    passes_on = models.TextField(blank=True, db_comment=FROM_A_TARGET)
    anomaly = models.ForeignKey(Anomaly, models.SET_NULL, null=True, related_name="cuts")
    investigation = models.ForeignKey(Investigation, models.PROTECT, null=True, related_name="cuts")
    version = models.ForeignKey(RecipeVersion, models.SET_NULL, null=True, related_name="+")
    is_automatic = models.BooleanField(default=False)
    used_source = models.BooleanField(default=False)
    reproduced = models.BooleanField(default=False)
    rows_key = DigestField(null=True, db_index=True, help_text="By which a run on its rows finds it.")
    content = SealedField()
    sealed_values = SealedField(null=True, help_text="What an analyst typed because the report lacks it.")
    sealed_outcome = SealedField(null=True)
    reported = vault.unsealed("content", Reported)

    class Meta:
        indexes = [models.Index(fields=["project", "created_at", "id"])]

    @property
    def values(self) -> dict[str, str]:
        return vault.unseal(self.sealed_values, dict[str, str]) if self.sealed_values else {}

    @cached_property
    def outcome(self) -> result.Cut | None:
        return vault.unseal(self.sealed_outcome, result.Cut) if self.sealed_outcome else None

    @property
    def is_waiting(self) -> bool:
        """For values that the report lacks."""
        return self.job.state == Job.State.PAUSED
