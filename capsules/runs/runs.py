"""Starting a run, and storing what came of it."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from capsules import jobs, ledger, vault
from capsules.runs.contents import Headline, RunInput
from capsules.runs.models import RegisteredTarget, Run, RunJournal, StoredBase, run_stored
from capsules.vault.lineage import Lineage
from faultcap import seam
from faultcap.spec.common import Scalar
from faultcap.spec.recipe import Recipe
from faultcap.trial import Trial, check_repeat
from projects.errors import NotFound
from projects.models import AccessScope, Actor, Project, ProjectQuerySet, Role


@dataclass
class Plan:
    """What to run. The recipe has already been checked against the target."""

    target: RegisteredTarget
    build: str
    recipe: Recipe
    repeat: int = 1
    variables: dict[str, Scalar] = field(default_factory=dict)
    """Replace the build's own."""
    scope: AccessScope | None = None
    lineage: Lineage = field(default_factory=Lineage)
    trace_refs: list[Any] = field(default_factory=list)
    privacy_policy: str | None = None
    seals_capsule: bool = True
    """Whether `start_run` seals a capsule if an assertion fails."""

    def following(self, earlier: Run | None) -> "Plan":
        """A recipe copied from a run is as restricted as that run, and as easily erased.

        Its variables stay on its build. On another they could bring the bug along, or hide it.
        """
        if earlier is None:
            return self
        is_same_build = (earlier.target.name, earlier.build) == (self.target.name, self.build)
        return replace(
            self,
            scope=earlier.scope,
            lineage={"derived_from": [earlier.content]},
            variables=earlier.given.variables if is_same_build else {},
            trace_refs=earlier.given.trace_refs,
            privacy_policy=earlier.given.privacy_policy,
        )


@transaction.atomic
def start_run(plan: Plan, *, actor: Actor) -> Run:
    actor.require(Role.ANALYST)
    plan.target.spec.build(plan.build)
    check_repeat(plan.repeat)
    job = jobs.enqueue("run", actor=actor, scope=plan.scope)
    return _create(plan, actor, job=job, seals_capsule=plan.seals_capsule)


@transaction.atomic
def store_run(plan: Plan, trial: Trial, *, actor: Actor) -> Run:
    """Keep a run that was made within other work. Call it inside that job's `attempt.commit()`."""
    run = _create(plan, actor)
    store_result(run, trial)
    return run


def store_result(run: Run, trial: Trial) -> None:
    store_journals(run, trial)
    run.sealed_result = vault.seal(run.project, "result", trial.result, part_of=run.content)
    run.outcome, run.finished_at, run.paused_requirement = trial.result.outcome, seam.now(), None
    run.save()
    ledger.record(run.project, run.started_by, "run.finished", run.id, run.sealed_result, outcome=run.outcome)
    run_stored.send(Run, run=run, trial=trial)


def store_journals(run: Run, trial: Trial) -> None:
    """They replace those of an attempt that paused, which stay sealed as part of the run."""
    drafts = [vault.Draft("journal", journal, part_of=run.content) for journal in trial.journals]
    sealed = vault.seal_many(run.project, drafts)
    if None in sealed:
        raise vault.Suppressed
    run.journal_rows.all().delete()
    RunJournal.objects.bulk_create(RunJournal(run=run, index=index, content=one) for index, one in enumerate(sealed))
    bases = {version: base_with_version(run.project, version) for version in {j.versions.base for j in trial.journals}}
    vault.link(run.content, derived_from=[base.content for base in bases.values() if base])
    run.deciding, run.base = trial.deciding, bases[trial.journal.versions.base]


def _create(plan: Plan, actor: Actor, **more: Any) -> Run:
    project = actor.project
    if plan.target.project_id != project.id:
        raise NotFound("target")
    given = RunInput(
        recipe=plan.recipe, variables=plan.variables, trace_refs=plan.trace_refs, privacy_policy=plan.privacy_policy
    )
    content = vault.seal(project, "run", given, words=plan.recipe.title, **plan.lineage)
    return Run.objects.create(
        project=project,
        scope=plan.scope,
        target=plan.target,
        build=plan.build,
        repeat=plan.repeat,
        started_by=actor,
        content=content,
        headline=vault.seal(project, "headline", Headline(plan.recipe.title, "", plan.variables), part_of=content),
        **more,
    )


def base_with_version(project: Project, version: str | None) -> StoredBase | None:
    return live_bases(project).filter(version=base_digest(project, version)).first() if version else None


def live_bases(project: Project) -> ProjectQuerySet[StoredBase]:
    return StoredBase.objects.filter(project=project, content__state="live")


def base_digest(project: Project, digest: str) -> str:
    return vault.keyed_digest(project, "base", digest)
