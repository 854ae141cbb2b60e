"""Shows that a case still fails once it is disguised. A recipe that lost its bug would pass on every build."""

from msgspec.structs import replace

from capsules import ledger, runs, vault
from capsules.jobs import Attempt
from capsules.runs.models import Run
from faultcap.gate.cases import Contents, Facts, for_minimized
from faultcap.gate.running import try_recipe
from faultcap.runner.runner import Runner
from faultcap.spec.recipe import Recipe
from faultcap.trial import Trial
from investigations.corpus.export import Form, case_form
from investigations.corpus.models import RegressionCase
from investigations.corpus.services import Label, remains_of
from investigations.execution import worker
from investigations.searches.disguising import disguise_within


def prove_case(attempt: Attempt) -> None:
    case = RegressionCase.objects.filter(proof_job=attempt.job).first()
    if case is None:  # A later version of its capsule has queued another.
        return
    form = case_form(case.capsule)
    if form.unclassified:
        return
    if form.awaits_disguise:
        disguise_within(attempt, form.leaving)
        form = case_form(case.capsule)
    if remains_of(case).disguise and form.awaits_disguise:  # A new version is no reason to give away more.
        return
    reproduction, contents, trial = form.leaving.run, form.contents, None
    if not form.is_as_reproduced:
        with worker.open_runner(attempt, reproduction.target, reproduction.build) as runner:
            trial = _run(attempt, runner, reproduction, contents, contents.recipe, contents.facts)
            if smaller := contents.minimized:
                facts = for_minimized(contents.facts, smaller)
                if not _fails(_run(attempt, runner, reproduction, contents, smaller, facts), facts):
                    contents = replace(contents, minimized=None)
    with attempt.finish():
        case = RegressionCase.objects.select_for_update(no_key=True).get(pk=case.pk)
        if form.is_as_reproduced or _fails(trial, contents.facts):
            _adopt(case, form, contents)
        elif case.proof == RegressionCase.Proof.PENDING:
            case.proof = RegressionCase.Proof.LOST
            case.remains = vault.seal(case.project, "case_remains", form.remains, part_of=case.content)
        if trial is not None:
            plan = runs.Plan(reproduction.target, reproduction.build, contents.recipe)
            plan.lineage["derived_from"] = [case.content]
            case.proof_run = runs.store_run(plan, trial, actor=attempt.actor)
        case.save()
        ledger.record(case.project, attempt.actor, "case.proof_ended", case.id, case.form, proof=case.proof)


def _run(attempt: Attempt, runner: Runner, on: Run, contents: Contents, recipe: Recipe, facts: Facts) -> Trial | None:
    trial = try_recipe(runner, on.target.spec, recipe, contents.fixtures, facts, cancel=attempt.cancel)
    return trial if isinstance(trial, Trial) else None


def _fails(trial: Trial | None, facts: Facts) -> bool:
    if trial is None or trial.result.outcome != "assertion_failed":
        return False
    return any(each.verdict == "failed" and each.id in facts.assertions for each in trial.result.assertions)


def _adopt(case: RegressionCase, form: Form, contents: Contents) -> None:
    if case.proof != RegressionCase.Proof.PROVEN:
        _relabel(case, contents.facts.title)
    minimized = form.leaving.minimized if contents.minimized else None
    case.minimized_gates = bool(minimized) and (
        form.leaving.minimized_has_passed or (case.minimized_gates and case.minimized == minimized)
    )
    case.minimized, case.proof = minimized, RegressionCase.Proof.PROVEN
    vault.link(case.content, derived_from=form.leaving.copied_from, needs=form.leaving.sources)
    case.form = vault.seal(case.project, "case_form", contents, part_of=case.content)
    case.remains = vault.seal(case.project, "case_remains", form.remains, part_of=case.content)
    case.exported_to.clear()


def _relabel(case: RegressionCase, title: str) -> None:
    """Its folder in git is named after its title, which may have held a value that is now disguised."""
    old = vault.unseal(case.sealed_label, Label)
    if (new := old.with_recipe_title(case.id, title)) != old:
        case.new_label = vault.seal(case.project, "case_label", new, part_of=case.content)
