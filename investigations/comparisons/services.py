"""Starting comparisons and learning noise, and the jobs that do both."""

from dataclasses import dataclass

import msgspec
from django.db import transaction

from capsules import jobs, ledger, runs, vault
from capsules.jobs.attempts import Attempt
from capsules.runs.contents import Headline
from capsules.runs.models import RegisteredTarget, Run
from capsules.vault.lineage import Lineage
from faultcap import comparing
from faultcap.errors import Cancelled, Refusal
from faultcap.judge.compare.comparison import compare
from faultcap.spec.loading import recipe_from
from faultcap.spec.policy import DEFAULT_POLICY, Policy
from faultcap.spec.recipe import Recipe
from faultcap.trial import Trial
from fixtures_app.requirements.pausing import answers_for
from investigations.comparisons import policies
from investigations.comparisons.models import ComparatorPolicy, Comparison, ComparisonInput, PolicyProposal
from investigations.execution import worker
from projects.errors import Conflict, Forbidden
from projects.models import Actor, Role

COMPARISONS = Comparison.objects.select_related(
    "target", "job", "started_by", "content", "headline", "policy", "baseline_run", "candidate_run"
)
PROPOSALS = PolicyProposal.objects.select_related("job", "comparison__content", "accepted_as")


@dataclass(frozen=True)
class Subject:
    """What is run on both builds. The recipe has already been checked against the target."""

    target: RegisteredTarget
    recipe: Recipe
    run: Run | None = None
    """The run that the recipe is from, whose access scope and lineage the comparison takes on."""


def subject_of(run: Run, *, actor: Actor) -> Subject:
    """A run's recipe on the latest version of its target, which is where a new build would be."""
    target = runs.target_named(run.target.name, actor=actor)
    return Subject(target, recipe_from(msgspec.to_builtins(run.recipe), "the run's recipe", target.spec), run)


@transaction.atomic
def start_comparison(
    subject: Subject, baseline: str, candidate: str, *, actor: Actor, policy: Policy | int | None = None
) -> Comparison:
    """`policy` is a version's number, or an approver's one-off. Without it, the version in force judges."""
    actor.require(Role.ANALYST)
    for build in (baseline, candidate):
        subject.target.spec.build(build)
    version, rules = _chosen_policy(policy, actor)
    source, project = subject.run, actor.project
    given = ComparisonInput(
        recipe=subject.recipe, policy=rules, privacy_policy=source.given.privacy_policy if source else None
    )
    content = vault.seal(
        project, "comparison", given, words=subject.recipe.title, derived_from=[source.content] if source else []
    )
    scope = source.scope if source else None
    return Comparison.objects.create(
        project=project,
        scope=scope,
        target=subject.target,
        baseline=baseline,
        candidate=candidate,
        policy=version,
        started_by=actor,
        job=jobs.enqueue("comparison", actor=actor, scope=scope),
        content=content,
        headline=vault.seal(project, "headline", Headline(subject.recipe.title), part_of=content),
    )


def _chosen_policy(policy: Policy | int | None, actor: Actor) -> tuple[ComparatorPolicy | None, Policy]:
    if isinstance(policy, Policy):
        if policy.rules and not actor.has(Role.APPROVER):
            raise Forbidden("Only an approver may bring new rules. Give a saved version's number, or leave policy out.")
        return None, policy
    if policy is None:
        version = policies.version_in_force(actor.project)
    elif not (version := policies.VERSIONS.filter(project=actor.project, version=policy).first()) and policy:
        raise Refusal(f"The comparator policy has no version {policy}. Use 0 for the default.", code="unknown_policy")
    return version, version.policy if version else DEFAULT_POLICY


def work_on_comparison(attempt: Attempt) -> None:
    comparison = COMPARISONS.get(job=attempt.job)
    given, target = comparison.given, comparison.target
    with (
        worker.open_runner(attempt, target, comparison.baseline) as baseline,
        worker.open_runner(attempt, target, comparison.candidate) as candidate,
    ):
        answers = answers_for(attempt)
        journals = comparing.run_pair(baseline, candidate, given.recipe, answers=answers, cancel=attempt.cancel)
    if attempt.cancel.is_set():
        raise Cancelled
    result = compare(given.recipe, *journals, given.policy, target.spec.base)
    with attempt.finish():
        sides = [
            runs.store_run(_plan(comparison, build), Trial(judged, [journal], 0), actor=attempt.actor)
            for build, judged, journal in zip(
                (comparison.baseline, comparison.candidate), (result.baseline, result.candidate), journals, strict=True
            )
        ]
        sealed = vault.seal(attempt.project, "result", result, part_of=comparison.content)
        # The diff quotes both runs, so it must go when either does, for whatever reason.
        for run in sides:
            vault.link(sealed, part_of=run.content)
        vault.link(comparison.content, derived_from=[run.content for run in sides])
        comparison.baseline_run, comparison.candidate_run = sides
        comparison.verdict, comparison.sealed_result = result.verdict, sealed
        comparison.save()
        ledger.record(
            attempt.project, attempt.actor, "comparison.finished", comparison.id, sealed, verdict=result.verdict
        )


def _plan(comparison: Comparison, build: str) -> runs.Plan:
    given = comparison.given
    lineage: Lineage = {"derived_from": [comparison.content]}
    return runs.Plan(
        comparison.target,
        build,
        given.recipe,
        scope=comparison.scope,
        lineage=lineage,
        privacy_policy=given.privacy_policy,
    )


@transaction.atomic
def start_learning(comparison: Comparison, *, actor: Actor) -> PolicyProposal:
    """Asked again while one is being learnt, it gives that one."""
    actor.require(Role.ANALYST)
    vault.require(comparison.content)
    if not Comparison.objects.select_for_update(no_key=True).get(pk=comparison.pk).verdict:
        raise Conflict("This comparison has not finished. Wait for its verdict.", code="comparison_not_finished")
    if busy := comparison.proposals.filter(job__ended_at=None).first():
        return busy
    job = jobs.enqueue("noise_learning", actor=actor, scope=comparison.scope)
    return PolicyProposal.objects.create(project=actor.project, scope=comparison.scope, comparison=comparison, job=job)


def work_on_proposal(attempt: Attempt) -> None:
    proposal = PROPOSALS.get(job=attempt.job)
    comparison = proposal.comparison
    with worker.open_runner(attempt, comparison.target, comparison.baseline) as runner:
        learning = comparing.learn(
            runner,
            comparison.given.recipe,
            policies.policy_in_force(attempt.project),
            on_run=lambda done: attempt.progress(stage="running_the_baseline_against_itself", done=done),
            answers=answers_for(attempt),
            cancel=attempt.cancel,
        )
    if attempt.cancel.is_set():
        raise Cancelled
    with attempt.finish():
        proposal.sealed_result = vault.seal(attempt.project, "result", learning, part_of=comparison.content)
        proposal.save()
