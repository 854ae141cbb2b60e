"""What the jobs share: runs on a worker, and storing each attempt with its run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from django.db import connections

from capsules import ledger, runs, vault
from capsules.jobs import Attempt
from capsules.runs.contents import Headline
from capsules.runs.models import Run
from capsules.vault.lineage import Lineage
from faultcap.judge import repeats
from faultcap.orders import run_once
from faultcap.runner.gateway.answers import Answers, FixtureIndex
from faultcap.search import runs as engine
from faultcap.search.disguise.cases import Player
from faultcap.spec.recipe import Recipe
from faultcap.trial import Trial
from fixtures_app.requirements.pausing import answers_for
from investigations.execution import worker
from investigations.searches.models import Search, SearchAttempt
from investigations.searches.services import SEARCHES


class Work:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.search: Search = SEARCHES.get(job=attempt.job)
        self.given = self.search.given
        self.budget = engine.Budget(
            self.search.max_runs, self.search.max_seconds, engine.default_jobs(), attempt.cancel
        )
        self.stored = 0
        with attempt.commit():
            self.search.attempts.update(search=None)

    @contextmanager
    def oracle(self, build: str) -> Iterator[engine.Oracle]:
        with self._running(build) as run:
            yield partial(run, answers_for(self.attempt, self.search.run))

    @contextmanager
    def player(self, build: str) -> Iterator[Player]:
        """Its runs are answered as a gate's are: by the fixtures given, and none from the store."""
        with self._running(build) as run:
            spec = self.search.target.spec
            yield lambda fixtures, recipe: run(Answers(fixtures=FixtureIndex(list(fixtures), spec)), recipe)

    @contextmanager
    def _running(self, build: str) -> Iterator[Callable[[Answers, Recipe], engine.Run]]:
        attempt = self.attempt
        with worker.open_runner(attempt, self.search.target, build, self.search.variables_on(build)) as runner:

            def run(answers: Answers, recipe: Recipe) -> engine.Run:
                try:
                    return engine.judged(partial(run_once, runner, answers=answers, cancel=attempt.cancel))(recipe)
                finally:
                    connections.close_all()  # This is a thread of the search, which is about to end.

            yield run

    def store_attempt(self, attempt: object, verdict: str, run: engine.Run) -> None:
        search, self.stored = self.search, self.stored + 1
        with self.attempt.commit():
            SearchAttempt.objects.create(
                project=search.project,
                search=search,
                number=self.stored,
                verdict=verdict,
                run=self.store_run([run], {"part_of": search.content}),
                content=vault.seal(search.project, "search_attempt", attempt, part_of=search.content),
            )

    def store_run(self, repeated: Sequence[engine.Run], lineage: Lineage) -> Run:
        search, results = self.search, [run.result for run in repeated]
        build = results[0].build
        plan = runs.Plan(
            search.target,
            build,
            repeated[0].recipe,
            repeat=len(repeated),
            variables=self.search.variables_on(build),
            scope=search.scope,
            lineage=lineage,
            trace_refs=self.given.trace_refs,
            privacy_policy=self.given.privacy_policy,
        )
        trial = Trial(repeats.combine(results), [run.journal for run in repeated], repeats.deciding(results))
        return runs.store_run(plan, trial, actor=self.attempt.actor)

    def store_report(self, report: object, summary: str, **facts: int | str) -> None:
        """Call it in the job's last transaction."""
        search = self.search
        search.sealed_report = vault.seal(search.project, "search_report", report, part_of=search.content)
        headline = Headline(self.given.recipe.title, summary)
        search.headline = vault.seal(search.project, "headline", headline, part_of=search.content)
        search.save()
        ledger.record(
            search.project, self.attempt.actor, f"{search.kind}.finished", search.id, search.sealed_report, **facts
        )
