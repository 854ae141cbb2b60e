"""Changes titles: when somebody types one, and when a new rule hides something in them."""

from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal

from capsules import jobs, vault
from capsules.sanitizing.corrections import Corrections
from capsules.sanitizing.rules import policy_for
from capsules.vault.models import Sealed
from faultcap.errors import Refusal
from investigations.anomalies import headings
from investigations.anomalies.contents import Details, Title
from investigations.anomalies.models import Anomaly
from investigations.workflow import history
from investigations.workflow.access import lock
from investigations.workflow.models import Investigation
from projects.models import Actor, Project

JOB = "title_cleaning"
cleaned = Signal()
"""Sent with `project` and `corrections`, for later features that keep copies of titles."""


@transaction.atomic
def rename(investigation: Investigation, title: str, *, actor: Actor) -> None:
    """Its anomaly keeps its own, since the whole project reads that."""
    lock(investigation, actor)
    if not title.strip():
        raise Refusal("An investigation needs a title.", code="invalid_title")
    _set(investigation, headings.typed(title, actor.project))
    history.record(investigation, actor, "renamed")


def follow_anomaly(sender: object, anomaly: Anomaly, actor: Actor, title: str, **_: object) -> None:
    """Unless it was given a title of its own."""
    for investigation in Investigation.objects.filter(anomaly=anomaly, content__state="live"):
        if not investigation.history.filter(action="renamed").exists():
            _set(investigation, Title(title, policy_for(actor.project).label))
            headings.copied_to(investigation.content, anomaly)


def policy_saved(sender: object, actor: Actor, **_: object) -> None:
    if Anomaly.objects.filter(project=actor.project).exists():
        jobs.enqueue(JOB, actor=actor)


def work(attempt: jobs.Attempt) -> None:
    clean(attempt.project, Anomaly.objects.all(), Investigation.objects.all())
    cleaned.send(Investigation, project=attempt.project, corrections=Corrections(attempt.project))


def clean(project: Project, anomalies: QuerySet[Anomaly], investigations: QuerySet[Investigation]) -> None:
    corrections = Corrections(project)
    headings.correct(project, anomalies, corrections)
    for investigation_id in list(investigations.filter(project=project).values_list("id", flat=True)):
        with suppress(vault.Gone, vault.Suppressed), transaction.atomic():
            _retitle(Investigation.objects.select_for_update(no_key=True).get(id=investigation_id), corrections)


def _retitle(investigation: Investigation, corrections: Corrections) -> None:
    old = vault.unseal(investigation.heading, Title)
    reports = Sealed.objects.filter(id__in=investigation.evidence.values("original"), kind="occurrence")
    title = corrections.title(
        old.title, [each.payload for each in vault.unseal_many(reports, Details).values()], old.policy
    )
    if title != old.title:
        _set(investigation, Title(title, corrections.policy.label))


def _set(investigation: Investigation, title: Title) -> None:
    """Its own content owns all that is in it, and so stays. The new title is one more part."""
    investigation.new_title = vault.seal(investigation.project, "evidence", title, part_of=investigation.content)
    investigation.save(update_fields=["new_title"])
    vars(investigation).pop("title", None)
