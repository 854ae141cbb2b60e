from collections.abc import Iterable
from uuid import UUID

from capsules import jobs, vault
from capsules.runs.models import capsule_sealed, run_stored
from capsules.sanitizing.rules import policy_saved
from investigations.anomalies.triage import renamed
from investigations.workflow import members, stages
from investigations.workflow.models import Investigation
from investigations.workflow.reproduction import reproducing
from investigations.workflow.reproduction.recipes import forget_versions
from investigations.workflow.sources import titles
from projects.models import Actor
from projects.pages.navigation import add_link
from projects.pages.slots import Fragment, fills
from projects.pages.tiles import count_of, tile
from projects.pages.views import page_url


def behind_a_case(sealed_ids: list[UUID]) -> Iterable[UUID]:
    gating = Investigation.objects.filter(content__in=sealed_ids, case__retired_at=None, case__content__state="live")
    return gating.values_list("content", flat=True)


vault.register(
    vault.Kind("investigation", "Investigations", days=365, in_use=behind_a_case, on_destroy=stages.on_destroyed)
)
vault.register(vault.Kind("recipe", "Recipes", on_destroy=forget_versions))
vault.register(vault.Kind("note", "Notes", takes_owner=False))
vault.on_removal(members.REMOVAL, members.remove_again)
jobs.handler(titles.JOB, queue="upkeep", cancel_role=None, yields_to_erasure=False)(titles.work)
renamed.connect(titles.follow_anomaly)
policy_saved.connect(titles.policy_saved)
run_stored.connect(reproducing.note_result)
capsule_sealed.connect(reproducing.refer_to_evidence)

add_link("Investigations", "investigations", "Investigate", 20)


@fills("overview.tiles", 20)
def open_investigations(actor: Actor, _: object) -> Fragment:
    rows = Investigation.objects.visible_to(actor).filter(content__state="live", case=None)
    return tile(
        "Your investigations", count_of(rows), page_url("investigations", actor.project), note="not yet promoted"
    )
