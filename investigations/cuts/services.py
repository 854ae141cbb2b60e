"""Starting a cut, supplying what its report lacks, and what becomes of its result."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db import transaction

from capsules import jobs, ledger, runs, vault
from capsules.runs.models import Run
from capsules.vault.lineage import reach
from capsules.vault.models import Relation, Sealed, State
from faultcap.errors import Refusal
from faultcap.spec.dataset import Dataset
from faultcap.spec.recipe import Need
from investigations.cuts import reports
from investigations.cuts.models import Cut, Reported, Source
from investigations.cuts.sources import source_named
from investigations.intake.arrivals import Sanitizers, subjects_of
from investigations.workflow import history
from investigations.workflow.access import lock
from investigations.workflow.models import Investigation, RecipeVersion
from investigations.workflow.reproduction import recipes, reproducing
from investigations.workflow.sources import evidence, verifying
from projects.errors import Conflict
from projects.models import AccessScope, Actor, Project, Role

JOB = "cut"
REPEAT = 2
CUTS = Cut.objects.select_related("job", "source", "target", "content", "project")


@transaction.atomic
def start(
    investigation: Investigation,
    *,
    source: str | None = None,
    build: str = "",
    passes_on: str = "",
    values: Mapping[str, str] | None = None,
    actor: Actor,
) -> Cut:
    lock(investigation, actor)
    if unfinished := investigation.cuts.filter(job__ended_at=None).first():
        raise Conflict(f"{unfinished} has not ended. Wait for it, or cancel it.", code="already_cutting")
    chosen = source_named(source, actor.project)
    evidence.gather(investigation, actor=actor)
    reported = reports.of_investigation(investigation, actor)
    row = {"investigation": investigation, "anomaly": investigation.anomaly, "build": build, "passes_on": passes_on}
    cut = queue(chosen, reported, investigation.content, investigation.scope, actor, **row)
    if values:
        _keep(cut, values)
    history.record(investigation, actor, "cut_started", link=cut.get_absolute_url())
    return cut


def queue(
    source: Source, reported: Reported, origin: Sealed, scope: AccessScope | None, actor: Actor, **row: Any
) -> Cut:
    target = runs.target_named(source.target_name, actor=actor)
    row["build"] = row.get("build") or source.build
    for build in filter(None, (row["build"], row.get("passes_on"))):
        target.spec.build(build)
    content = vault.seal(actor.project, "cut", reported, derived_from=[origin])
    vault.inherit_subjects(content, [origin])
    job = jobs.enqueue(JOB, actor=actor, scope=scope)
    cut = Cut.objects.create(
        project=actor.project, scope=scope, job=job, source=source, target=target, content=content, **row
    )
    ledger.record(actor.project, actor, "cut.started", cut.id, content, source=source.id)
    return cut


def open_cut(cut_id: UUID, actor: Actor) -> Cut:
    cut = CUTS.get_for(actor, cut_id)
    if cut.scope_id is None:  # It may show real values, and no investigation restricts it.
        actor.require(Role.ANALYST)
    vault.require(cut.content, *([cut.investigation.content] if cut.investigation else []))
    return cut


def questions_of(cut: Cut) -> list[Need]:
    return cut.outcome.needs if cut.is_waiting and cut.outcome else []


@transaction.atomic
def supply(cut: Cut, values: Mapping[str, str], *, actor: Actor) -> None:
    """The cut goes on. It waits again if something is still lacking."""
    actor.require(Role.ANALYST)
    asked = [each.name for each in questions_of(cut)]
    if not jobs.resume(cut.job):
        raise Conflict("This cut is not waiting for a value.", code="not_waiting")
    if values.keys() - set(asked):
        raise Refusal(f"The cut asks only for: {', '.join(asked)}.", code="unknown_value")
    _keep(cut, values)
    ledger.record(cut.project, actor, "cut.supplied", cut.id, cut.sealed_values, values=len(values))
    cut.job.refresh_from_db()


def _keep(cut: Cut, given: Mapping[str, str]) -> None:
    """Whoever the values name can have the cut erased, with all that came of it."""
    values = cut.values | {name: value for name, value in given.items() if value or name != reports.USER}
    sanitizer = Sanitizers(cut.project).new()
    sanitizer.json({name.rpartition(".")[2]: value for name, value in values.items()})
    sanitizer.json({"user": {"id": values.get(reports.USER)}})
    cut.sealed_values = vault.seal(
        cut.project, "cut_values", values, subjects=subjects_of(sanitizer), part_of=cut.content
    )
    vault.inherit_subjects(cut.content, [cut.sealed_values])
    cut.save(update_fields=["sealed_values", "updated_at"])


@transaction.atomic
def adopt(cut: Cut, actor: Actor) -> None:
    """Its recipe becomes the investigation's, and is run like any other, which seals the capsule."""
    investigation, outcome = cut.investigation, cut.outcome
    assert investigation and outcome and outcome.recipe  # noqa: PT018
    vault.link(investigation.content, derived_from=[cut.content])
    vault.inherit_subjects(investigation.content, [cut.content])
    link = cut.get_absolute_url()
    cut.version = recipes.adopt(investigation, outcome.recipe, actor=actor, origin=RecipeVersion.Way.CUT, link=link)
    cut.save(update_fields=["version", "updated_at"])
    verifying.verify(investigation, actor=actor)
    reproducing.reproduce(investigation, actor=actor, target=cut.target.name, build=cut.build, repeat=REPEAT)


def key_of(project: Project, dataset: Dataset) -> str:
    return vault.keyed_digest(project, "cut", f"{dataset.disguised} {dataset.read_at}")


def tie_to_its_cut(sender: type, run: Run, **_: Any) -> None:
    """A run on a cut's rows, however it was started, goes with that cut. So does its base, which holds them."""
    keys = [key_of(run.project, each) for each in run.recipe.data.values()]
    for cut in CUTS.filter(rows_key__in=keys).exclude(content__state=State.EXPIRED) if keys else ():
        vault.link(run.content, derived_from=[cut.content], needs=[cut.content])
        if run.base:
            vault.link(run.base.content, derived_from=[cut.content])


def revoke(cut: Cut, *, actor: Actor) -> None:
    """The runs, bases and capsules that hold its rows can no longer be read, and no case on them passes."""
    actor.require(Role.APPROVER)
    vault.require(cut.content)
    if not cut.job.has_ended:
        jobs.cancel(cut.job, actor=actor)
    made = reach([cut.content_id], down=[Relation.NEEDS])
    bases = Sealed.objects.keyed().filter(kind="base", edges__parent=cut.content)
    vault.revoke(cut.project, [*Sealed.objects.filter(id__in=made, kind__in=["cut", "run", "capsule"]), *bases])
    versions = cut.investigation.versions.select_related("content") if cut.investigation else []
    holding = [
        version.content
        for version in versions
        if cut.rows_key in (key_of(cut.project, each) for each in version.written.recipe.data.values())
    ]
    vault.destroy(cut.project, holding)
    ledger.record(cut.project, actor, "cut.revoked", cut.id)
