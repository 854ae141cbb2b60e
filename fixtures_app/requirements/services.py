"""Answering a requirement. However many answer at once, its run resumes once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, Any
from uuid import UUID

from django.db import transaction

from capsules import jobs, ledger
from capsules.runs.models import Run
from capsules.vault import lock
from capsules.vault.lineage import batches
from faultcap import seam
from faultcap.errors import Refusal
from faultcap.runner.gateway import matching
from faultcap.runner.gateway.calls import Unanswered
from faultcap.spec.fixtures import explain
from faultcap.spec.placeholders import names_in
from fixtures_app.fixtures import services as fixtures
from fixtures_app.fixtures.matching import StoredFixtures
from fixtures_app.fixtures.models import ToolFixture, call_key
from fixtures_app.fixtures.placing import Place, place_for
from fixtures_app.requirements.models import FixtureRequirement
from projects.errors import Conflict
from projects.models import Actor, Role


class NotOpen(Conflict):
    code = "requirement_not_open"


def answer(requirement: FixtureRequirement, plain: dict[str, Any], reach: str | None, *, actor: Actor) -> ToolFixture:
    """The tool and the arguments are the requirement's, unless `plain` gives its own."""
    call = requirement.miss.call
    asked: dict[str, Any] = {"tool": call.tool}
    if "args" not in plain and plain.get("args_hash", call.args_hash) == call.args_hash:
        asked["args"] = call.args
    if call.occurrence > 1:
        # The calls before it already have answers, which this one must not replace.
        asked["occurrence"] = call.occurrence

    def add(place: Place) -> list[ToolFixture]:
        before = (event for event in requirement.run.journal().events if event.seq <= requirement.miss.event)
        fixtures.require_known_placeholders(fixtures.typed(asked | plain), before, names_in(call.args))
        return [fixtures.add_fixture(asked | plain, place, actor=actor)]

    return _answer(requirement, reach, actor, add)[0]


def answer_as_recorded(
    requirement: FixtureRequirement, source: Run | IO[bytes], reach: str | None, *, actor: Actor
) -> list[ToolFixture]:
    return _answer(requirement, reach, actor, partial(fixtures.add_recorded, source, requirement.tool, actor=actor))


@transaction.atomic
def _answer(
    requirement: FixtureRequirement, reach: str | None, actor: Actor, add: Callable[[Place], list[ToolFixture]]
) -> list[ToolFixture]:
    actor.require(Role.ANALYST)
    _lock(requirement)
    added = add(place_for(reach, run=requirement.run))
    if FixtureRequirement.objects.open().filter(pk=requirement.pk).exists():
        raise Refusal(f"Nothing was saved, since {_why_not(requirement)}.", code="fixture_does_not_answer")
    return added


@transaction.atomic
def approve_live_call(requirement: FixtureRequirement, *, actor: Actor) -> None:
    """Let this one call go to the dependency's declared `url` when the run resumes."""
    actor.require(Role.APPROVER)
    if not can_go_live(requirement):
        raise Conflict(
            f"The target gives {requirement.tool} no `url` to call in the mode pause_for_fixture. Supply a fixture.",
            code="no_live_url",
        )
    _lock(requirement)
    _resume(requirement, None, actor)
    ledger.record(actor.project, actor, "live_call.approved", requirement.run_id, requirement=requirement.id)


def can_go_live(requirement: FixtureRequirement) -> bool:
    return requirement.dependency.mode == "pause_for_fixture" and requirement.dependency.url is not None


def resume_answered(fixtures: Sequence[ToolFixture], actor: Actor, **_: Any) -> None:
    """Resume every run that waits for one of these fixtures and is within its reach."""
    _take_turn(actor.project_id)
    waiting = FixtureRequirement.objects.open().filter(project=actor.project).select_related("content", "run")
    for keys in batches({fixture.call_key for fixture in fixtures}):
        for requirement in waiting.filter(call_key__in=keys):
            try:
                offer = matching.choose(_source(requirement).offers(*_call(requirement)), _question(requirement))
            except Unanswered:
                continue
            if offer:
                _resume(requirement, offer.id, actor)


def only_one_waiting_for(plain: dict[str, Any], *, actor: Actor) -> FixtureRequirement | None:
    """The requirement that a fixture which names none must be meant for."""
    fixture = fixtures.typed(plain)
    key = call_key(actor.project, fixture.tool, fixture.stated_hash)
    found = list(FixtureRequirement.objects.visible_to(actor).open().filter(call_key=key)[:2])
    return found[0] if len(found) == 1 else None


def _take_turn(project_id: UUID) -> None:
    """One answer can resume many runs, so two at once would each wait for the other's requirement."""
    lock.take_turn(f"requirements/{project_id}")


def _lock(requirement: FixtureRequirement) -> None:
    _take_turn(requirement.project_id)  # A second answer waits here, and then finds it answered.
    unanswered = FixtureRequirement.objects.filter(pk=requirement.pk, answered_at=None)
    if not unanswered.exists():
        raise NotOpen("This requirement has already been answered, and its run resumed. Nothing was saved.")
    if not unanswered.open().exists():
        raise NotOpen("This requirement's run is no longer waiting. Start it again, and answer that one.")


def _resume(requirement: FixtureRequirement, fixture: str | None, actor: Actor) -> None:
    unanswered = FixtureRequirement.objects.filter(pk=requirement.pk, answered_at=None)
    job = requirement.run.job
    if job and unanswered.update(answered_at=seam.now(), answered_by=actor, fixture=fixture):
        jobs.resume(job)
        Run.objects.filter(pk=requirement.run_id).update(paused_requirement=None)


def _why_not(requirement: FixtureRequirement) -> str:
    source, question = _source(requirement), _question(requirement)
    offers = [*source.offers(*_call(requirement)), *source.neighbours(question.tool, question.args)]
    for near in matching.nearest(offers, question):
        return f"it would not answer this call: {explain(near['differences'][0])}"
    return f"it would not answer this call to {question.tool}, or would tie with another fixture"


def _source(requirement: FixtureRequirement) -> StoredFixtures:
    return StoredFixtures(requirement.project, requirement.scope_id, requirement.run)


def _call(requirement: FixtureRequirement) -> tuple[str, str]:
    return requirement.tool, requirement.miss.call.args_hash


def _question(requirement: FixtureRequirement) -> matching.Question:
    miss = requirement.miss
    return matching.Question(
        tool=requirement.tool,
        dependency=requirement.dependency,
        args=miss.call.args,
        args_hash=miss.call.args_hash,
        occurrence=miss.call.occurrence,
        in_setup=miss.in_setup,
    )
