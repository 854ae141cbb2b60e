"""Runs the corpus against a candidate, as a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from uuid import UUID

from django.db import transaction
from msgspec.structs import replace

from capsules import jobs, runs, vault, webhooks
from capsules.jobs import Attempt
from faultcap.gate.cases import Facts, Reproduced, for_minimized
from faultcap.gate.running import result_of, try_recipe
from faultcap.runner.runner import Runner
from faultcap.search.runs import Run
from faultcap.search.variants.repeats import simultaneous_sends
from faultcap.search.variants.variant import Baseline
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Gap, Result
from faultcap.trial import Trial
from investigations.corpus import losses
from investigations.corpus.models import CaseRun, CorpusRun, RegressionCase
from investigations.corpus.services import in_force
from investigations.corpus.serving import contents_of, gap_of
from investigations.execution import worker
from projects.errors import Conflict, NotFound
from projects.models import Actor, Role

MOST_VARIANTS = 5


@dataclass(frozen=True)
class PartRun:
    part: CaseRun.Part
    ending: Result | Gap
    """As the gate's rules see it. The trial is stored as it was judged, so that `verify --deep` agrees with it."""
    trial: Trial | None = None
    recipe: Recipe | None = None


@transaction.atomic
def start(target: str, build: str, cases: Sequence[UUID] = (), *, variants: bool = False, actor: Actor) -> CorpusRun:
    """Without `cases`, all those of the target."""
    actor.require(Role.ANALYST)
    registered = runs.target_named(target, actor=actor)
    registered.spec.build(build)
    candidates = in_force(actor).filter(target_name=target)
    chosen = list(candidates.filter(id__in=cases) if cases else candidates)
    if cases and len(chosen) != len(set(cases)):
        raise NotFound(f"regression case of the target {target}")
    if not cases and (lost := losses.blocking(actor).filter(target_name=target).first()):
        raise Conflict(f"Not every case can be run. Of {lost}: {losses.REASON}.", code="case_lost")
    if not chosen:
        raise Conflict(f"The target {target} has no regression cases. Promote an investigation.", code="no_cases")
    job = jobs.enqueue("corpus_run", actor=actor)
    corpus_run = CorpusRun.objects.create(
        project=actor.project, job=job, target=registered, build=build, variants=variants
    )
    corpus_run.cases.set(chosen)
    return corpus_run


def work(attempt: Attempt) -> None:
    corpus_run = CorpusRun.objects.select_related("target").get(job=attempt.job)
    cases = list(corpus_run.cases.order_by("created_at"))
    finished = set(corpus_run.case_runs.values_list("case", flat=True))  # By an earlier attempt.
    with worker.open_runner(attempt, corpus_run.target, corpus_run.build) as runner:
        for done, case in enumerate(cases):
            attempt.progress(stage="running_cases", done=done, of=len(cases))
            if case.id in finished:
                continue
            tried = list(_try(attempt, runner, corpus_run, case))
            with attempt.commit():
                _store(attempt, corpus_run, case, tried)


def _try(attempt: Attempt, runner: Runner, corpus_run: CorpusRun, case: RegressionCase) -> Iterator[PartRun]:
    if gap := gap_of(case):
        yield PartRun(CaseRun.Part.ORIGINAL, gap)
        return
    contents = contents_of(case)

    def run(part: CaseRun.Part, recipe: Recipe, facts: Facts) -> PartRun:
        tried = try_recipe(runner, corpus_run.target.spec, recipe, contents.fixtures, facts, cancel=attempt.cancel)
        ending = result_of(tried, facts, corpus_run.build)
        return PartRun(part, ending, tried if isinstance(tried, Trial) else None, recipe)

    original = run(CaseRun.Part.ORIGINAL, contents.recipe, contents.facts)
    yield original
    if smaller := contents.minimized:
        yield run(CaseRun.Part.MINIMIZED, smaller, for_minimized(contents.facts, smaller))
    if not corpus_run.variants or original.trial is None or not original.trial.passed:
        return
    baseline = Baseline(
        Run(contents.recipe, original.trial.journal, original.trial.result), seed=0, state_on_disk=False
    )
    for variant in islice(simultaneous_sends(baseline), MOST_VARIANTS):
        recipe = replace(variant.apply(contents.recipe), title=f"{contents.recipe.title}: {variant.description}")
        each = run(CaseRun.Part.VARIANT, recipe, replace(contents.facts, reproduced=Reproduced()))
        doubt = each.trial is not None and variant.doubt(Run(recipe, each.trial.journal, each.trial.result))
        outcome = "measurement_failed" if doubt else each.ending.outcome
        ending = Gap(outcome=outcome, reason=f"{variant.description}: {doubt or each.ending.reason}")
        yield PartRun(each.part, ending, each.trial, recipe)


def _store(attempt: Attempt, corpus_run: CorpusRun, case: RegressionCase, tried: list[PartRun]) -> None:
    failed = False
    for each in tried:
        ending = each.ending
        if each.part == CaseRun.Part.MINIMIZED and ending.outcome == "passed":
            case.minimized_gates = True
            # The case may have taken in another minimized recipe meanwhile, of which this pass says nothing.
            RegressionCase.objects.filter(pk=case.pk, form=case.form_id).update(minimized_gates=True)
        row = CaseRun(project=case.project, corpus_run=corpus_run, case=case, part=each.part, outcome=ending.outcome)
        row.gates = each.part == CaseRun.Part.ORIGINAL or (each.part == CaseRun.Part.MINIMIZED and case.minimized_gates)
        if case.content.is_live:
            row.reason = vault.seal(case.project, "case_result", ending.reason, part_of=case.content)
        if each.trial is not None and each.recipe:
            plan = runs.Plan(corpus_run.target, corpus_run.build, each.recipe, lineage={"derived_from": [case.content]})
            row.run = runs.store_run(plan, each.trial, actor=attempt.actor)
            row.build_version = each.trial.result.versions.build or ""
        row.save()
        failed |= row.gates and row.outcome == "assertion_failed"
    case.save(update_fields=["updated_at"])
    if failed:
        webhooks.emit("regression.failed", case)
