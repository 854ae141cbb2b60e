"""Runs the current recipe, to see the failure again."""

from typing import Any

from django.db import transaction

from capsules import runs, vault
from capsules.runs.models import Capsule, RegisteredTarget, Run
from faultcap.errors import Refusal
from faultcap.spec.loading import parse_recipe
from investigations.workflow import history
from investigations.workflow.access import add_part, lock
from investigations.workflow.models import Investigation, Reproduction
from investigations.workflow.progress import require_recipe, require_verified
from investigations.workflow.reproduction.recipes import save_recipe
from investigations.workflow.sources.evidence import references_of, trace_ids_of
from investigations.workflow.stages import advance
from projects.models import Actor

REPEAT = 5


@transaction.atomic
def reproduce(
    investigation: Investigation,
    *,
    actor: Actor,
    target: str | None = None,
    build: str | None = None,
    repeat: int = REPEAT,
    recipe: object = None,
) -> Reproduction:
    """The target and build default to those of the last time. A `recipe` is saved as a new version first."""
    lock(investigation, actor)
    require_verified(investigation)
    version = require_recipe(investigation) if recipe is None else save_recipe(investigation, recipe, actor=actor)
    registered = _target(investigation, target, actor)
    if not (build := build or investigation.build):
        raise Refusal(f"Say which build shows the failure: {', '.join(registered.builds)}.", code="build_required")
    plan = runs.Plan(
        registered,
        build,
        parse_recipe(version.written.text, f"Recipe version {version.number}", registered.spec),
        repeat=repeat,
        scope=investigation.scope,
        lineage={"derived_from": [version.content]},
        trace_refs=trace_ids_of(list(investigation.evidence.select_related("details"))),
        privacy_policy=version.written.privacy_policy,
    )
    run = runs.start_run(plan, actor=actor)
    vault.inherit_subjects(run.content, [investigation.content])
    investigation.target, investigation.build = registered, build
    investigation.save(update_fields=["target", "build"])
    history.record(investigation, actor, "reproduction_started", figure=version.number, link=run.get_absolute_url())
    return add_part(Reproduction, investigation, version=version, run=run)


def _target(investigation: Investigation, name: str | None, actor: Actor) -> RegisteredTarget:
    if name := name or (investigation.target.name if investigation.target else None):
        return runs.target_named(name, actor=actor)
    known = list(runs.targets_of(actor.project))
    if len(known) == 1:
        return known[0]
    advice = f"Choose one of: {', '.join(map(str, known))}." if known else "Register one with `faultcap target add`."
    raise Refusal(f"Say which target to run on. {advice}", code="target_required")


def note_result(sender: type, run: Run, **_: Any) -> None:
    for reproduction in Reproduction.objects.filter(run=run, investigation__content__state="live"):
        failed = run.outcome == "assertion_failed"
        if failed:
            advance(reproduction.investigation, Investigation.Stage.REPRODUCED)
        action = "reproduced" if failed else "not_reproduced"
        history.record(
            reproduction.investigation,
            run.started_by,
            action,
            figure=reproduction.version.number,
            link=run.get_absolute_url(),
        )


def refer_to_evidence(sender: type, capsule: Capsule, **_: Any) -> None:
    for reproduction in Reproduction.objects.filter(run=capsule.run_id, investigation__content__state="live"):
        vault.link(capsule.content, refers_to=references_of(reproduction.investigation))
