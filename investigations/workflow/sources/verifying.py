"""Verifies who sent the evidence, what it lacks, and whether the state before the failure can be rebuilt."""

from django.db import transaction

from capsules import vault
from faultcap.drafting.drafting import draft
from faultcap.errors import Refusal
from faultcap.judge.timeline import counted
from investigations.workflow import history
from investigations.workflow.access import add_part, lock
from investigations.workflow.models import Evidence, Investigation, RecipeVersion, Verification, Verified
from investigations.workflow.progress import latest_verification, require_verified
from investigations.workflow.sources.evidence import gather
from investigations.workflow.stages import advance
from projects.errors import Conflict
from projects.models import Actor, Role

NO_PRE_STATE = (
    "No evidence holds the requests that led to the failure, so nothing shows that a recipe's set-up "
    "is the state in which it happened."
)
PRE_STATE_FROM: dict[str, str] = {
    RecipeVersion.Way.REPORTED: "It came with the recipe that rebuilds its pre-state.",
    RecipeVersion.Way.CUT: "Its pre-state was cut from a source of real data, on which the reported failure came.",
}


def verify(investigation: Investigation, *, actor: Actor) -> Verification:
    gather(investigation, actor=actor)
    pieces = list(investigation.evidence.select_related("content", "details").order_by("number"))
    verified = _examine(investigation, pieces)
    with transaction.atomic():
        lock(investigation, actor)
        earlier = latest_verification(investigation)
        # An approver need not accept the same gaps twice.
        still_accepted = earlier and set(verified.gaps) <= set(earlier.verified.gaps) and verified.gaps
        verification = add_part(
            Verification,
            investigation,
            content=vault.seal(actor.project, "verification", verified, part_of=investigation.content),
            pieces=len(pieces),
            gaps=len(verified.gaps),
            verified_by=actor,
            accepted_by=earlier.accepted_by if earlier and still_accepted else None,
        )
        advance(investigation, Investigation.Stage.VERIFIED)
        history.record(investigation, actor, "source_verified")
    return verification


@transaction.atomic
def accept_gaps(investigation: Investigation, reason: str, *, actor: Actor) -> Verification:
    lock(investigation, actor, Role.APPROVER)
    verification = require_verified(investigation)
    if not verification.has_open_gaps:
        raise Conflict("There is no gap to accept.", code="no_gaps")
    history.record(investigation, actor, "gaps_accepted", text=history.checked(reason, "The reason"))
    verification.accepted_by = actor
    verification.save()
    return verification


def _examine(investigation: Investigation, pieces: list[Evidence]) -> Verified:
    sources = [f"Evidence {piece.number}: {piece.origin.source}, sent by {piece.origin.sender}." for piece in pieces]
    coverage = [f"Evidence {piece.number} holds {piece.origin.summary}." for piece in pieces]
    gaps = [f"Evidence {piece.number}: {lack}" for piece in pieces for lack in piece.origin.lacks]
    if not pieces:
        gaps.append("No report of this anomaly is kept any longer, so who sent it cannot be shown.")
    if version := investigation.versions.filter(origin__in=PRE_STATE_FROM).order_by("number").last():
        return Verified(sources=sources, coverage=[*coverage, PRE_STATE_FROM[version.origin]], gaps=gaps)
    obstacles = [_obstacle(piece, investigation) for piece in pieces if not piece.contextual]
    if None in obstacles:
        coverage.append("The pre-state can be rebuilt from the recorded requests.")
    else:
        gaps.append(next(filter(None, reversed(obstacles)), NO_PRE_STATE))
    return Verified(sources=sources, coverage=coverage, gaps=gaps)


def _obstacle(piece: Evidence, investigation: Investigation) -> str | None:
    """What keeps a recording from rebuilding its own pre-state."""
    recording = piece.material.recording
    try:
        made = recording and draft(recording, target=investigation.target.spec if investigation.target else None)
    except Refusal:
        return NO_PRE_STATE
    if made and made.recipe.needs:
        names = ", ".join(need if isinstance(need, str) else need.name for need in made.recipe.needs[:10])
        return f"Evidence {piece.number} uses {counted(len(made.recipe.needs), 'value')} that it never made: {names}."
    if made and made.existing:
        return f"Evidence {piece.number} names existing data, which it never made: {', '.join(made.existing[:10])}."
    return None if made else NO_PRE_STATE
