from typing import Any

from django.dispatch import receiver

from capsules import jobs, vault
from capsules.runs.models import Capsule, capsule_sealed
from capsules.vault.removals import log
from faultcap.gate.rules import summary
from investigations.corpus import losses, proving, pushing, running, services
from investigations.corpus.standing import CASES, standings
from investigations.workflow import stages
from investigations.workflow.sources import titles
from projects.models import Actor
from projects.pages import navigation
from projects.pages.slots import Fragment, fills
from projects.pages.tiles import tile
from projects.pages.views import page_url

vault.register(vault.Kind("regression_case", "Regression cases", days=730, on_destroy=stages.on_cases_destroyed))
vault.register(vault.Kind("retirement", "Reasons for retiring a case", days=730))
vault.register(vault.Kind("pushed_case", "Cases pushed from git", days=730))
vault.on_removal(losses.RETIREMENT, losses.on_retirement)
log.listeners["promoted"] = losses.on_promotion
jobs.handler("case_proof")(proving.prove_case)
jobs.handler("corpus_run")(running.work)
jobs.handler("pushed_case")(pushing.reproduce)
titles.cleaned.connect(services.correct_titles)
navigation.add_link("Corpus", "corpus", "Investigate", order=30)


@receiver(capsule_sealed)
def renew_on_a_new_version(capsule: Capsule, **_: Any) -> None:
    if capsule.supersedes:
        services.renew_cases_of(capsule)


@fills("overview.tiles", order=40)
def corpus_tile(actor: Actor, _: Any) -> Fragment:
    statuses = [standing.status for standing in standings(list(CASES.visible_to(actor).filter(retired_at=None)))]
    statuses += ["not_measured" for _ in losses.blocking(actor)]
    tone = "bad" if "failed" in statuses else "good" if set(statuses) == {"passed"} else ""
    figure = f"{statuses.count('passed')} of {len(statuses)}"
    return tile("Regression cases passing", figure, page_url("corpus", actor.project), summary(statuses), tone)


@fills("capsule.facts", order=40)
def case_of_capsule(actor: Actor, capsule: Capsule) -> Fragment | None:
    case = services.in_force(actor).filter(capsule=capsule).first()
    return Fragment("investigations/corpus/_capsule_fact.html", {"case": case}) if case else None
