from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from capsules import jobs, vault
from capsules.jobs.queue import cancel_waiting, in_progress
from capsules.runs.models import Run
from investigations.comparisons import services
from investigations.comparisons.models import ComparatorPolicy, Comparison
from projects.models import Actor
from projects.pages import navigation, slots


def policies_in_force(due: list[UUID]) -> list[UUID]:
    newer = ComparatorPolicy.objects.filter(project=OuterRef("project"), version__gt=OuterRef("version"))
    return list(ComparatorPolicy.objects.filter(~Exists(newer), content__in=due).values_list("content", flat=True))


@slots.fills("run.notices")
def link_to_comparison(actor: Actor, run: Run) -> slots.Fragment | None:
    paired = Comparison.objects.filter(Q(baseline_run=run) | Q(candidate_run=run)).first()
    if paired is None:
        return None
    role = "baseline" if paired.baseline_run_id == run.id else "candidate"
    return slots.Fragment("investigations/comparisons/paired.html", {"paired": paired, "role": role})


vault.register(
    vault.Kind(
        "comparison",
        "Comparisons",
        days=90,
        on_destroy=cancel_waiting("comparison__content", "policyproposal__comparison__content"),
        in_use=in_progress("comparison__content"),
    )
)
vault.register(vault.Kind("comparator_policy", "Earlier comparator policies", days=365, in_use=policies_in_force))
jobs.handler("comparison")(services.work_on_comparison)
jobs.handler("noise_learning")(services.work_on_proposal)
navigation.add_link("Comparisons", "comparisons", "Evidence", order=30)
navigation.add_link("Comparator", "comparator-policy", "Settings", order=60)
