"""The job that disguises a capsule. It starts from the sanitized form, so what remains has passed the patterns too."""

from contextlib import ExitStack

from msgspec.structs import replace

from capsules import jobs, vault
from capsules.runs.contents import Headline
from capsules.runs.models import Run
from faultcap.errors import Refusal
from faultcap.search import runs as engine
from faultcap.search.disguise.cases import Disguised, Rules, Subject, disguise
from faultcap.search.provenance import Reduction
from investigations.searches import disguises
from investigations.searches.disguises import Leaving
from investigations.searches.models import DisguisedForm, Search
from investigations.searches.services import MINIMIZATIONS, Options
from investigations.searches.working import Work
from projects.errors import Conflict

RECENT_PASSES = 20
CANNOT_RUN = ("does_not_fail", "failure_not_measured", "failure_lost_in_disguising", "budget_spent")


def work_on_disguise(attempt: jobs.Attempt) -> None:
    work = Work(attempt)
    assert work.search.original
    forms = (Leaving.as_a_case(work.search.original), Leaving(work.search.original))
    leaving = next((each for each in forms if each.basis == work.search.basis), None)
    if leaving is None:
        raise Conflict("The capsule, its fixtures or the rules have changed. Disguise it again.", code="recipe_changed")
    result = _search(work, leaving)
    with attempt.finish():
        _store(work, result)


def disguise_within(attempt: jobs.Attempt, leaving: Leaving) -> None:
    """As the first part of another job, which goes on even if the recipe cannot be run."""
    if not Search.objects.filter(job=attempt.job).exists():
        with attempt.commit():
            disguises.start(leaving, Options(), actor=attempt.actor, within=attempt.job)
    work = Work(attempt)
    search = work.search
    if search.basis != leaving.basis:  # An earlier attempt of this job began it.
        return
    try:
        result = _search(work, leaving)
    except Refusal as refusal:
        if refusal.code not in CANNOT_RUN:
            raise
        with attempt.commit():
            headline = Headline(work.given.recipe.title, refusal.detail)
            search.headline = vault.seal(search.project, "headline", headline, part_of=search.content)
            search.save()
    else:
        with attempt.commit():
            _store(work, result)


def _search(work: Work, leaving: Leaving) -> Disguised:
    search, (subject, _) = work.search, leaving.sanitized()
    if not search.passes_on and (known := _known_to_pass_on(leaving)):
        try:
            result = _run(work, leaving, subject, known)
        except Refusal as refusal:
            if refusal.code != "does_not_pass":
                raise
        else:
            search.passes_on = known
            return result
    return _run(work, leaving, subject, search.passes_on)


def _run(work: Work, leaving: Leaving, subject: Subject, passes_on: str) -> Disguised:
    def on_attempt(tried: Reduction, run: engine.Run) -> None:
        work.store_attempt(tried, tried.verdict, run)
        work.attempt.progress(stage="trying_made_up_values", done=tried.runs_so_far, of=work.search.max_runs)

    work.attempt.progress(stage="measuring_the_failure")
    repeats = leaving.original.contents.result.repeats
    with ExitStack() as stack:
        rules = Rules(
            passes_on=stack.enter_context(work.player(passes_on)) if passes_on else None,
            target=work.search.target.spec,
            is_flaky=repeats.failed < repeats.measured,
            budget=work.budget,
        )
        return disguise(subject, stack.enter_context(work.player(work.search.build)), rules, on_attempt)


def _known_to_pass_on(leaving: Leaving) -> str:
    """A build with the fix that the store has seen, in a minimization or in a run of one of these recipes."""
    run = leaving.run
    if leaving.minimized and leaving.minimized_has_passed:
        known = [MINIMIZATIONS.get(minimized=leaving.minimized).passes_on]
    else:
        passed = Run.objects.filter(project=run.project, target__name=run.target.name, outcome="passed")
        recent = passed.filter(content__state="live", search_attempt=None).order_by("-created_at")[:RECENT_PASSES]
        known = [each.build for each in recent if each.recipe in leaving.as_stored.recipes]
    return next((build for build in known if build != run.build and build in run.target.builds), "")


def _store(work: Work, result: Disguised) -> None:
    search, report = work.search, result.report
    form = DisguisedForm([*result.subject.recipes], [*result.subject.fixtures], [run.journal for run in result.failing])
    search.sealed_form = vault.seal(search.project, "disguised_form", form, part_of=search.content)
    work.store_report(replace(report, attempts=[]), report.summary, ending=report.ending, runs=report.runs)
