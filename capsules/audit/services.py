"""Verifying on request, and finding entries."""

from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from capsules import jobs
from capsules.audit import verifying
from capsules.ledger.models import LedgerEntry, Verification
from capsules.vault.models import Sealed
from projects.models import Actor, Project, Role

JOB = "verification"
SMALL = 2000
"""A project with no more entries and payloads than this is verified while the caller waits."""


def entries_for(actor: Actor) -> QuerySet[LedgerEntry]:
    return LedgerEntry.objects.visible_to(actor).select_related("actor").order_by("-seq")


def start(*, actor: Actor, deep: bool = False) -> Verification:
    actor.require(Role.VIEWER)
    project = actor.project
    sizes = [model.objects.filter(project=project)[SMALL:].exists() for model in (Sealed, LedgerEntry)]
    if not deep and not any(sizes):
        return Verification.objects.create(project=project, report=_report(project, deep))
    with transaction.atomic():
        return Verification.objects.create(project=project, deep=deep, job=jobs.enqueue(JOB, actor=actor))


def work(attempt: jobs.Attempt) -> None:
    verification = Verification.objects.get(job=attempt.job)
    verification.report = _report(attempt.project, verification.deep)
    with attempt.finish():
        verification.save()


def _report(project: Project, deep: bool) -> Any:
    return msgspec.to_builtins(verifying.verify(project, deep=deep))
