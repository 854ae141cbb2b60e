"""Admits an anomaly into a restricted investigation."""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal

from capsules import runs, vault
from capsules.sanitizing.rules import policy_for
from investigations.anomalies import finding, headings, triage
from investigations.anomalies.contents import Reproducer, Title
from investigations.anomalies.finding import details_of
from investigations.anomalies.states import Move
from investigations.workflow import history, members
from investigations.workflow.models import Investigation
from investigations.workflow.reproduction import recipes
from investigations.workflow.sources import evidence
from projects.actors.members import restrict_to
from projects.models import Actor

admitted = Signal()
"""Sent with `investigation` and `actor`, once it has its evidence."""


@transaction.atomic
def admit(anomaly_id: UUID, *, actor: Actor, member_ids: Sequence[UUID] = ()) -> Investigation:
    """Its members are the actor and those named. Admitting twice gives the same investigation."""
    standing = triage.locked(anomaly_id, actor)
    standing.make(Move.ADMIT)
    anomaly, earlier = standing.anomaly, Investigation.objects.filter(anomaly=anomaly_id)
    if standing.is_held:
        return earlier.get()
    earlier.update(anomaly=None)
    occurrence = finding.most_complete(anomaly)
    details = details_of(occurrence)
    title = headings.of(anomaly).title if anomaly.new_title_id or anomaly.merged.exists() else details.title
    investigation = Investigation.objects.create(
        project=actor.project,
        scope=restrict_to(actor, *(anomaly.scope.members.all() if anomaly.scope else ())),
        anomaly=anomaly,
        content=vault.seal(actor.project, "investigation", Title(title, policy_for(actor.project).label), words=title),
        admitted_by=actor,
    )
    history.record(investigation, actor, "admitted", link=anomaly.get_absolute_url())
    if title != details.title:  # It is then another report's, and is erased with that.
        headings.copied_to(investigation.content, anomaly)
    for member_id in member_ids:
        members.add_member(investigation, member_id, actor=actor)
    evidence.attach_occurrence(investigation, occurrence.id, actor=actor)
    evidence.gather(investigation, actor=actor)
    if details.reproducer:
        _start_from(investigation, details.reproducer, actor)
    admitted.send(Investigation, investigation=investigation, actor=actor)
    return investigation


def _start_from(investigation: Investigation, reproducer: Reproducer, actor: Actor) -> None:
    recipes.adopt(investigation, reproducer.recipe, actor=actor, origin="reported")
    if target := runs.targets_of(actor.project).filter(name=reproducer.target).first():
        investigation.target = target
        investigation.build = reproducer.build if reproducer.build in target.builds else ""
        investigation.save(update_fields=["target", "build"])
