from datetime import datetime
from functools import cached_property
from typing import Any, get_args
from urllib.parse import urlsplit
from uuid import UUID

from django.db import models
from django.db.models.functions import Coalesce
from django.dispatch import Signal

from capsules import vault
from capsules.jobs.models import Job
from capsules.runs.contents import CapsuleContents, RunInput, without_observations
from capsules.vault.models import DigestField, Edge, Relation, SealedField, State
from faultcap.judge.opaque import opaque
from faultcap.judge.timeline import label
from faultcap.spec.journal import Journal
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Outcome, Result
from faultcap.spec.target import Dependency, Target
from projects.errors import Conflict, NotFound
from projects.models import Actor, ProjectRow, RowWithPage

OUTCOMES = [(outcome, label(outcome)) for outcome in get_args(Outcome)]
FROM_A_TARGET = "A name from a target file, which only an operator writes."
run_stored = Signal()
"""With `run` and `trial`, in the transaction that stores its result."""
target_packed = Signal()
"""With `project` and `archive`, before a target's files are stored. A receiver may refuse them."""
capsule_sealed = Signal()
"""With `capsule`, in the transaction that stores it."""


class RegisteredTarget(ProjectRow):
    """One version of a target, with the files that it needs, so that any worker can run it."""

    name = models.CharField(max_length=100, db_comment=FROM_A_TARGET)
    version = models.PositiveIntegerField()
    builds = models.JSONField(db_comment="Names from a target file, which only an operator writes.")
    content = SealedField()
    files = SealedField()
    fingerprint = DigestField(null=True)
    registered_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    spec = vault.unsealed("content", Target)

    class Meta:
        verbose_name = "target"
        constraints = [models.UniqueConstraint(fields=["project", "name", "version"], name="one_target_version")]

    def __str__(self) -> str:
        return self.name

    @property
    def dependencies(self) -> list[dict[str, Any]]:
        """All that its runs may reach."""
        return [
            {"name": name, "mode": dependency.mode, "effect": dependency.effect, "hosts": _hosts_of(dependency)}
            for name, dependency in self.spec.dependencies.items()
        ]


def _hosts_of(dependency: Dependency) -> list[str]:
    return list(dict.fromkeys(filter(None, [*dependency.hosts, urlsplit(dependency.url or "").hostname])))


class StoredBase(ProjectRow):
    key = DigestField(null=True, db_index=True)
    version = DigestField(null=True, db_index=True)
    content = SealedField(help_text="Its files, as a tar archive.")
    details = SealedField()
    reusable_until = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "base"


class Run(RowWithPage):
    """A recipe, run on one build one or more times."""

    target = models.ForeignKey(RegisteredTarget, models.PROTECT, related_name="runs")
    build = models.TextField(db_comment=FROM_A_TARGET)
    repeat = models.PositiveIntegerField(default=1)
    started_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    job = models.OneToOneField(Job, models.PROTECT, null=True, help_text="None if it ran within other work.")
    content = SealedField()
    headline = SealedField()
    seals_capsule = models.BooleanField(default=False)
    paused_requirement = models.UUIDField(null=True)
    outcome = models.CharField(max_length=20, choices=OUTCOMES, blank=True)
    sealed_result = SealedField(null=True)
    deciding = models.PositiveIntegerField(default=0, help_text="The index of the journal that the result shows.")
    base = models.ForeignKey(StoredBase, models.SET_NULL, null=True, related_name="runs")
    finished_at = models.DateTimeField(null=True)
    given = vault.unsealed("content", RunInput)

    class Meta:
        indexes = [
            models.Index(fields=["project", "created_at", "id"]),
            models.Index(fields=["project", "outcome", "created_at", "id"]),
        ]

    @property
    def state(self) -> str:
        return self.job.state if self.job and not self.outcome else Job.State.FINISHED.value

    @property
    def ended_at(self) -> datetime | None:
        return self.finished_at or (self.job.ended_at if self.job else None)

    @property
    def capsule(self) -> "Capsule | None":
        return self.capsules.filter(content__state="live").order_by("created_at", "version").last()

    @property
    def recipe(self) -> Recipe:
        return self.given.recipe

    @property
    def result(self) -> Result | None:
        result = vault.unseal(self.sealed_result, Result) if self.sealed_result else None
        return opaque(result, self.recipe) if result and self.withheld else result

    @property
    def withheld(self) -> vault.Gone | None:
        """Why nothing that it observed may be read, if so. A target can repeat a revoked answer anywhere."""
        return revoked_answers(Run.objects.filter(pk=self.pk)).get(self.pk)

    def journal(self, index: int | None = None) -> Journal:
        """The deciding journal, or another repeat's. A paused run has the journal of its attempt so far."""
        vault.require(self.content)
        if withheld := self.withheld:
            raise withheld
        row = (
            self.journal_rows.select_related("content").filter(index=self.deciding if index is None else index).first()
        )
        if row is None and not self.outcome:
            raise Conflict(f"This run is {self.state}, and has no journal yet.", code="run_not_finished")
        if row is None:
            raise NotFound("repeat")
        return vault.unseal(row.content, Journal)

    def journals(self) -> list[Journal]:
        if withheld := self.withheld:
            raise withheld
        rows = self.journal_rows.select_related("content").order_by("index")
        return [vault.unseal(row.content, Journal) for row in rows]


def revoked_answers(runs: "models.QuerySet[Run]") -> dict[UUID, vault.Gone]:
    """By id, those runs that a fixture answered which has since been revoked. A paused run's journal has the edge."""
    edges = Edge.objects.filter(relation=Relation.NEEDS, parent_kind="fixture", parent__state=State.REVOKED)

    def revoked_at(content: str) -> models.Subquery:
        return models.Subquery(edges.filter(child=models.OuterRef(content)).values("parent__changed_at")[:1])

    found = runs.annotate(at=Coalesce(revoked_at("content"), revoked_at("journal_rows__content")))
    return {pk: vault.Gone("run's fixture", State.REVOKED, at) for pk, at in found.values_list("pk", "at") if at}


class RunJournal(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="journal_rows")
    index = models.PositiveIntegerField()
    content = SealedField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "index"], name="one_journal_for_each_repeat")]


class Capsule(RowWithPage):
    """An immutable version of one reproduced failure."""

    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="capsules", help_text="None if imported.")
    target_name = models.CharField(max_length=100, blank=True, db_comment=FROM_A_TARGET + " Empty if imported.")
    build = models.TextField(blank=True, db_comment=FROM_A_TARGET + " Empty if imported.")
    version = models.PositiveIntegerField(default=1)
    supersedes = models.ForeignKey("self", models.PROTECT, null=True, related_name="successors")
    sealed_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")
    content = SealedField()
    headline = SealedField()
    sealed_journal = SealedField()

    class Meta:
        indexes = [models.Index(fields=["project", "created_at", "id"])]

    @property
    def withheld(self) -> vault.Gone | None:
        return revoked_answers(Run.objects.filter(pk=self.run_id)).get(self.run_id) if self.run_id else None

    @cached_property
    def contents(self) -> CapsuleContents:
        contents = vault.unseal(self.content, CapsuleContents)
        return without_observations(contents) if self.withheld else contents

    @property
    def references(self) -> list[vault.Reference]:
        return vault.references(self.content)

    def journal(self) -> Journal:
        vault.require(self.content)
        if withheld := self.withheld:
            raise withheld
        return vault.unseal(self.sealed_journal, Journal)
