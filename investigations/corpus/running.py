"""Runs the corpus against a candidate, as a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from uuid import UUID

from django.db import transaction
from msgspec.structs import replace

from capsules import jobs, runs, vault, webhooks
from capsules.jobs import Attempt
from capsules.jobs.attempts import Interrupted
from faultcap.gate.cases import Contents, Facts, Reproduced
from faultcap.gate.running import for_minimized, try_recipe
from faultcap.runner.runner import Runner
from faultcap.search.runs import Run
from faultcap.search.variants.repeats import simultaneous_sends
from faultcap.search.variants.variant import Baseline
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Gap
from faultcap.trial import Trial
from investigations.corpus.models import CaseRun, CorpusRun, RegressionCase
from investigations.corpus.services import in_force
from investigations.corpus.serving import contents_of, gap_of
from projects.errors import Conflict, NotFound
from projects.models import Actor, Role

MOST_VARIANTS = 5


@dataclass(frozen=True)
class Tried:
    part: CaseRun.Part
    result: Trial | Gap
    recipe: Recipe | None = None
    note: str = ""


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
    with runs.open_runner(attempt, corpus_run.target, corpus_run.build) as runner:
        for done, case in enumerate(cases):
            attempt.progress(stage="running_cases", done=done, of=len(cases))
            if case.id in finished:
                continue
            tried = list(_try(attempt, runner, corpus_run, case))
            if attempt.cancel.is_set():
                raise Interrupted
            with attempt.commit():
                _store(attempt, corpus_run, case, tried)


def _try(attempt: Attempt, runner: Runner, corpus_run: CorpusRun, case: RegressionCase) -> Iterator[Tried]:
    if gap := gap_of(case):
        yield Tried(CaseRun.Part.ORIGINAL, gap)
        return
    contents: Contents = contents_of(case)

    def run(recipe: Recipe, facts: Facts) -> Trial | Gap:
        return try_recipe(runner, corpus_run.target.spec, recipe, contents.fixtures, facts, cancel=attempt.cancel)

    original = run(contents.recipe, contents.facts)
    yield Tried(CaseRun.Part.ORIGINAL, original, contents.recipe)
    if smaller := contents.minimized:
        yield Tried(CaseRun.Part.MINIMIZED, run(smaller, for_minimized(contents.facts, smaller)), smaller)
    if not (corpus_run.variants and isinstance(original, Trial) and original.passed):
        return
    baseline = Baseline(Run(contents.recipe, original.journal, original.result), seed=0, state_on_disk=False)
    for variant in islice(simultaneous_sends(baseline), MOST_VARIANTS):
        recipe = replace(variant.apply(contents.recipe), title=f"{contents.recipe.title}: {variant.description}")
        trial = run(recipe, replace(contents.facts, reproduced=Reproduced()))
        if isinstance(trial, Trial) and (doubt := variant.doubt(Run(recipe, trial.journal, trial.result))):
            trial = replace(trial, result=replace(trial.result, outcome="measurement_failed", reason=doubt))
        yield Tried(CaseRun.Part.VARIANT, trial, recipe, f"{variant.description}: ")


def _store(attempt: Attempt, corpus_run: CorpusRun, case: RegressionCase, tried: list[Tried]) -> None:
    failed = False
    for each in tried:
        ending = each.result if isinstance(each.result, Gap) else each.result.result
        if each.part == CaseRun.Part.MINIMIZED and ending.outcome == "passed":
            case.minimized_gates = True
        row = CaseRun(project=case.project, corpus_run=corpus_run, case=case, part=each.part, outcome=ending.outcome)
        row.gates = each.part == CaseRun.Part.ORIGINAL or (each.part == CaseRun.Part.MINIMIZED and case.minimized_gates)
        if case.content.is_live:
            row.reason = vault.seal(case.project, "case_result", each.note + ending.reason, part_of=case.content)
        if isinstance(each.result, Trial) and each.recipe:
            plan = runs.Plan(corpus_run.target, corpus_run.build, each.recipe, lineage={"derived_from": [case.content]})
            row.run = runs.store_run(plan, each.result, actor=attempt.actor)
            row.build_version = each.result.result.versions.build or ""
        row.save()
        failed |= row.gates and row.outcome == "assertion_failed"
    case.save(update_fields=["minimized_gates", "updated_at"])
    if failed:
        webhooks.emit("regression.failed", case)
