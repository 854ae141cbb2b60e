"""What a gate in CI says of the store's cases. It joins their history, and decides nothing here."""

from django.db import transaction

from capsules import vault
from faultcap.gate.cases import differing
from faultcap.gate.server import Origin, Recorded, Results
from investigations.corpus.models import ReportedResult
from investigations.corpus.services import in_force
from investigations.corpus.serving import gap_of, gating_contents
from projects.models import Actor, Role


@transaction.atomic
def record(results: Results, *, actor: Actor) -> Recorded:
    """A copy that was edited in git is another test, so its result is left out."""
    actor.require(Role.ANALYST)
    reported = {each.id: each for each in results.cases}
    cases = in_force(actor).filter(id__in=reported, target_name=results.target).select_related("content", "form")
    recorded = []
    for case in cases:
        if gap_of(case) or set(differing(gating_contents(case).digests, reported[case.id].digests)) - {"case"}:
            continue
        origin = Origin(build=results.build, commit=results.commit, link=results.link)
        ReportedResult.objects.create(
            project=case.project,
            case=case,
            outcome=reported[case.id].outcome,
            reported_by=actor,
            content=vault.seal(case.project, "reported_result", origin, part_of=case.content),
        )
        case.save(update_fields=["updated_at"])
        recorded.append(case.id)
    return Recorded(recorded=recorded, left_out=[each for each in reported if each not in recorded])
