"""Cleans the titles of anomalies and investigations once a rule hides something in them."""

from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet

from capsules import jobs, vault
from capsules.sanitizing.corrections import Corrections
from capsules.vault.models import Sealed
from investigations.anomalies import headings
from investigations.anomalies.contents import Details
from investigations.anomalies.models import Anomaly
from investigations.workflow.models import Heading, Investigation
from projects.models import Actor, Project

JOB = "title_cleaning"


def policy_saved(sender: object, actor: Actor, **_: object) -> None:
    if Anomaly.objects.filter(project=actor.project).exists():
        jobs.enqueue(JOB, actor=actor)


def work(attempt: jobs.Attempt) -> None:
    clean(attempt.project, Anomaly.objects.all(), Investigation.objects.all())


def clean(project: Project, anomalies: QuerySet[Anomaly], investigations: QuerySet[Investigation]) -> None:
    corrections = Corrections(project)
    headings.correct(project, anomalies, corrections)
    for investigation_id in list(investigations.filter(project=project).values_list("id", flat=True)):
        with suppress(vault.Gone, vault.Suppressed), transaction.atomic():
            _retitle(Investigation.objects.select_for_update(no_key=True).get(id=investigation_id), corrections)


def _retitle(investigation: Investigation, corrections: Corrections) -> None:
    """Its own content owns all that is in it, and so stays. The new title is one more part."""
    old = vault.unseal(investigation.heading, Heading)
    reports = Sealed.objects.filter(id__in=investigation.evidence.values("original"), kind="occurrence")
    title = corrections.title(
        old.title, [each.payload for each in vault.unseal_many(reports, Details).values()], old.policy
    )
    if title != old.title:
        heading = Heading(title, corrections.policy.label)
        investigation.new_title = vault.seal(investigation.project, "evidence", heading, part_of=investigation.content)
        investigation.save(update_fields=["new_title"])
