"""The job that explores from a passing recipe, and reports each distinct failure as an anomaly."""

from msgspec.structs import replace

from capsules import jobs
from faultcap.search.explore import explore
from faultcap.search.report import Discovery, Tried
from faultcap.search.runs import Run
from faultcap.search.variants.outages import keeps_state_on_disk
from investigations.intake.reporting import report_found
from investigations.searches.working import Work


def work_on_exploration(attempt: jobs.Attempt) -> None:
    work = Work(attempt)
    search = work.search

    def on_variant(tried: Tried, run: Run, possible: int) -> None:
        work.store_attempt(tried, tried.verdict, run)
        planned = min(possible, search.max_runs)
        if work.stored < planned:
            attempt.progress(stage="trying_variants", done=work.stored, of=planned)
        else:
            attempt.progress(stage="minimizing_what_failed")

    attempt.progress(stage="running_the_recipe")
    with work.oracle(search.build) as oracle:
        result = explore(
            work.given.recipe,
            oracle,
            state_on_disk=keeps_state_on_disk(search.target.spec),
            seed=search.seed,
            budget=work.budget,
            on_variant=on_variant,
        )
    with attempt.finish():
        search.anomalies = [_report(work, failure) for failure in result.failures]
        work.store_report(
            replace(result, variants=[]), result.summary, ending=result.ending, failures=len(result.failures)
        )


def _report(work: Work, failure: Discovery) -> str:
    search = work.search
    anomaly = report_found(
        failure.recipe.title,
        "explore",
        fingerprint=[search.target.name, work.given.recipe.title, failure.fingerprint.removeprefix("sha256:")[:12]],
        payload={
            "assertion": failure.assertion,
            "expected": failure.expected,
            "observed": failure.observed,
            "variant": failure.description,
            "exploration": str(search.id),
        },
        recipe=failure.recipe,
        target=search.target.name,
        build=search.build,
        scope=search.scope,
        actor=work.attempt.actor,
        derived_from=[search.content],
        refers_to=[search.content],
    )
    return str(anomaly.id)
