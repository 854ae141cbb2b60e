"""The job that minimizes a capsule, and seals the result as its next version."""

from contextlib import ExitStack
from dataclasses import replace as with_fields

from msgspec.structs import replace

from capsules import jobs, runs, vault
from capsules.runs.models import Capsule
from capsules.vault.models import Sealed
from faultcap.imported_bases.subsets import ROWS_MARK
from faultcap.search.flakiness import failing
from faultcap.search.minimize import Rules, minimize
from faultcap.search.passes.rows import passes_with
from faultcap.search.provenance import Reduction, Size
from faultcap.search.runs import Oracle, Run
from faultcap.spec.recipe import Recipe
from investigations.bases import services as bases
from investigations.searches import investigating
from investigations.searches.working import Work


def work_on_minimization(attempt: jobs.Attempt) -> None:
    work = Work(attempt)
    best: list[Run] = []
    """Every run of the smallest recipe so far. Its capsule keeps them all, so a gate knows how flaky it is."""

    def on_confirmed(confirming: list[Run]) -> None:
        best.extend(confirming if best else ())

    def on_attempt(tried: Reduction, run: Run) -> None:
        if tried.verdict == "accepted":
            best[:] = [run]
        work.store_attempt(tried, tried.verdict, run)
        attempt.progress(stage="runs_used", done=tried.runs_so_far, of=work.search.max_runs)

    attempt.progress(stage="measuring_the_failure")
    with ExitStack() as stack:
        oracle = stack.enter_context(work.oracle(work.search.build))
        passes_on = stack.enter_context(work.oracle(work.search.passes_on)) if work.search.passes_on else None
        rules = _with_rows(work, Rules(passes_on=passes_on, budget=work.budget, on_confirmed=on_confirmed))
        result = minimize(work.given.recipe, oracle, rules, on_attempt)
        if best and ROWS_MARK in (result.recipe.imported_base or ""):
            best = _on_its_own_base(work, oracle, best)
    with attempt.finish():
        if best:
            work.search.minimized = _next_version(work, best)
            # The attempts and the report hold its recipe, so erasing it must take them.
            vault.link(work.search.content, derived_from=[work.search.minimized.content])
        report = replace(result, recipe=best[0].recipe if best else result.recipe, attempts=[])
        work.store_report(report, result.before.change_to(result.after), ending=result.ending, runs=result.runs)
        if best or result.ending == "complete":
            investigating.adopt_result(work.search, actor=attempt.actor)


def _with_rows(work: Work, rules: Rules) -> Rules:
    if work.given.recipe.imported_base is None:
        return rules
    rows = bases.rows_of(bases.base_named(work.given.recipe.imported_base, actor=work.attempt.actor))

    def size_of(recipe: Recipe) -> Size:
        return Size.of(replace(recipe, imported_base=None), len(rows.kept_by(recipe.imported_base or "")))

    return with_fields(rules, passes=passes_with(rows), size_of=size_of)


def _on_its_own_base(work: Work, oracle: Oracle, best: list[Run]) -> list[Run]:
    """The same rows under a new id, run again so that the capsule needs nothing of the whole database."""
    recipe, attempt = best[0].recipe, work.attempt
    if attempt.cancel.is_set():
        return best
    with attempt.commit():
        base = bases.store_reduced(recipe.imported_base or "", scope=work.search.scope, actor=attempt.actor)
    again = [oracle(replace(recipe, imported_base=str(base.id))) for _ in best]
    return again if failing(again) and not attempt.cancel.is_set() else best


def _next_version(work: Work, best: list[Run]) -> Capsule:
    """It only refers to the original, so it survives the erasure of a person whom it no longer holds."""
    original = work.search.original
    assert original is not None
    evidence = [reference.target_id for reference in original.references if not reference.needed]
    return runs.seal_capsule(
        work.store_run(best, {}),
        actor=work.attempt.actor,
        title=original.contents.title,
        supersedes=original,
        refers_to=[original.content, *Sealed.objects.filter(id__in=evidence, state="live")],
    )
