"""Cases that were made in git. The store reproduces each for itself, and an approver decides on it."""

from dataclasses import dataclass

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from capsules import jobs, ledger, runs, vault
from capsules.jobs import Attempt
from capsules.runs.capsules import seal_capsule
from faultcap import seam
from faultcap.errors import Refusal
from faultcap.gate.server import Push
from faultcap.limits import limit
from faultcap.runner.gateway.answers import Answers, FixtureIndex
from faultcap.spec.files import documents
from faultcap.spec.fixtures import FixturesFile, check_file
from faultcap.spec.loading import recipe_from
from faultcap.trial import run_trial
from investigations.corpus.models import PushedCase, RegressionCase
from investigations.corpus.services import add_case
from investigations.execution import worker
from projects.errors import Conflict
from projects.models import Actor, Role

PUSHED = PushedCase.objects.select_related("content", "job", "target", "run", "pushed_by")
STORED_PARTS = {"case", "recipe", "fixtures", "minimized"}


@dataclass(frozen=True)
class Offer:
    row: PushedCase
    push: Push

    @property
    def obstacle(self) -> str:
        """Why it cannot be accepted, or nothing."""
        run = self.row.run
        if run is None or (result := run.result) is None:
            return "It has yet to be run here." if self.row.job.in_progress else "Its run here did not finish."
        failed = {each.id for each in result.assertions if each.verdict == "failed"}
        if result.outcome == "assertion_failed" and failed.issuperset(self.push.contents.facts.assertions):
            return ""
        return f"On {run.build} it did not fail as it claims to. Push it again, with --build for one that has the bug."


def undecided(actor: Actor) -> QuerySet[PushedCase]:
    return PUSHED.visible_to(actor).filter(decided_at=None, content__state="live").order_by("created_at")


def offers(rows: QuerySet[PushedCase] | list[PushedCase]) -> list[Offer]:
    return [Offer(row, push) for row, push in vault.with_contents(rows, Push)]


@transaction.atomic
def receive(push: Push, *, actor: Actor) -> PushedCase:
    actor.require(Role.ANALYST)
    contents = push.contents
    if unknown := sorted(contents.digests.keys() - STORED_PARTS):
        raise Refusal(
            f"The store cannot hold a case's {' or '.join(unknown)}. Keep it in git.", code="case_not_storable"
        )
    target = runs.target_named(contents.facts.target, actor=actor)
    target.spec.build(push.build)
    recipe_from(msgspec.to_builtins(contents.recipe), "recipe.yaml", target.spec)
    fixtures = msgspec.to_builtins(FixturesFile(format=1, fixtures=contents.fixtures))
    documents.convert(fixtures, FixturesFile, "fixtures.yaml", check_file)
    for earlier in offers(undecided(actor).filter(target=target)):
        if earlier.push == push and (earlier.row.job.in_progress or not earlier.obstacle):
            return earlier.row
    row = PushedCase.objects.create(
        project=actor.project,
        target=target,
        job=jobs.enqueue("pushed_case", actor=actor),
        pushed_by=actor,
        content=vault.seal(actor.project, "pushed_case", push),
    )
    ledger.record(row.project, actor, "case.pushed", row.id, row.content)
    return row


def reproduce(attempt: Attempt) -> None:
    row = PUSHED.get(job=attempt.job)
    push = vault.unseal(row.content, Push)
    contents = push.contents
    answers = Answers(fixtures=FixtureIndex(contents.fixtures, row.target.spec))
    seen = contents.facts.reproduced
    repeat = min(seen.runs if seen.failed == seen.runs else max(seen.runs, seen.runs_needed), limit("repeats"))
    with worker.open_runner(attempt, row.target, push.build) as runner:
        trial = run_trial(runner, contents.recipe, repeat, answers=answers, cancel=attempt.cancel)
    with attempt.finish():
        plan = runs.Plan(row.target, push.build, contents.recipe, repeat, lineage={"derived_from": [row.content]})
        row.run = runs.store_run(plan, trial, actor=attempt.actor)
        row.save(update_fields=["run", "updated_at"])


@transaction.atomic
def accept(row: PushedCase, *, actor: Actor) -> RegressionCase:
    """The case takes the push's id, by which a later pull knows the folder that it came from."""
    offer = Offer(row := _decide(row, "case.accepted", actor), vault.unseal(row.content, Push))
    if offer.obstacle or row.run is None:
        raise Conflict(offer.obstacle, code="not_reproduced")
    capsule = row.run.capsule or seal_capsule(row.run, actor=actor)
    return add_case(actor, capsule=capsule, name=offer.push.name, case_id=row.id)


@transaction.atomic
def decline(row: PushedCase, *, actor: Actor) -> None:
    _decide(row, "case.declined", actor)


def _decide(row: PushedCase, action: str, actor: Actor) -> PushedCase:
    actor.require(Role.APPROVER)
    row = PushedCase.objects.select_for_update(no_key=True).get(pk=row.pk)
    if row.decided_at:
        raise Conflict("An approver has already decided on this case.", code="already_decided")
    row.decided_at = seam.now()
    row.save(update_fields=["decided_at", "updated_at"])
    ledger.record(row.project, actor, action, row.id)
    return row
