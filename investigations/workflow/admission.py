"""Admits an anomaly into a restricted investigation."""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal

from capsules import runs, vault
from capsules.sanitizing.rules import policy_for
from investigations.anomalies import finding
from investigations.anomalies.contents import Reproducer
from investigations.anomalies.finding import details_of
from investigations.anomalies.models import Anomaly, Status
from investigations.anomalies.triage import set_status
from investigations.workflow import history, members
from investigations.workflow.models import Heading, Investigation
from investigations.workflow.reproduction import recipes
from investigations.workflow.sources import evidence
from projects.actors.members import restrict_to
from projects.errors import Conflict
from projects.models import Actor, Role

admitted = Signal()
"""Sent with `investigation` and `actor`, once it has its evidence."""


@transaction.atomic
def admit(anomaly_id: UUID, *, actor: Actor, member_ids: Sequence[UUID] = ()) -> Investigation:
    """Its members are the actor and those named. Admitting twice gives the same investigation."""
    actor.require(Role.ANALYST)
    anomaly = finding.anomaly(anomaly_id, actor=actor)
    set_status(anomaly, Status.INVESTIGATING, actor=actor)  # First, so that two admissions take turns on the row.
    if existing := _investigation_of(anomaly, actor):
        return existing
    occurrence = finding.most_complete(anomaly)
    details = details_of(occurrence)
    investigation = Investigation.objects.create(
        project=actor.project,
        scope=restrict_to(actor, *(anomaly.scope.members.all() if anomaly.scope else ())),
        anomaly=anomaly,
        content=vault.seal(
            actor.project, "investigation", Heading(details.title, policy_for(actor.project).label), words=details.title
        ),
        admitted_by=actor,
    )
    history.record(investigation, actor, "admitted", link=anomaly.get_absolute_url())
    for member_id in member_ids:
        members.add_member(investigation, member_id, actor=actor)
    evidence.attach_occurrence(investigation, occurrence.id, actor=actor)
    evidence.gather(investigation, actor=actor)
    if details.reproducer:
        _start_from(investigation, details.reproducer, actor)
    admitted.send(Investigation, investigation=investigation, actor=actor)
    return investigation


def _investigation_of(anomaly: Anomaly, actor: Actor) -> Investigation | None:
    earlier = Investigation.objects.filter(anomaly=anomaly)
    earlier.exclude(content__state="live").update(anomaly=None)
    existing = earlier.first()
    if existing and not earlier.visible_to(actor).exists():
        left = members.members_of(existing).exclude(role__in=[Role.REPORTER, Role.VIEWER])
        analyst = left.filter(pk=existing.admitted_by_id).first() or left.first()
        remedy = f"Ask {analyst} to add you." if analyst else "Its analysts have left. Ask an admin to hand it over."
        raise Conflict(f"This anomaly is in a restricted investigation already. {remedy}", code="already_admitted")
    return existing


def _start_from(investigation: Investigation, reproducer: Reproducer, actor: Actor) -> None:
    recipes.adopt(investigation, reproducer.recipe, actor=actor, origin="reported")
    if target := runs.targets_of(actor.project).filter(name=reproducer.target).first():
        investigation.target = target
        investigation.build = reproducer.build if reproducer.build in target.builds else ""
        investigation.save(update_fields=["target", "build"])
