"""Takes a report and a source through every stage of a cut."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from msgspec.structs import replace

from faultcap.cut.catalog import Rows, Ties, as_tables
from faultcap.cut.disguising import Disguised, disguise
from faultcap.cut.explaining import explain
from faultcap.cut.near_misses import NearMiss
from faultcap.cut.outcomes import Played, failing_steps
from faultcap.cut.playing import Replayer, Subject, playing
from faultcap.cut.reproducing import Settled, reproduce
from faultcap.cut.result import Cut, Kept, Stage
from faultcap.cut.shrinking import Shrinker, Shrunk
from faultcap.cut.sources.opening import TIMEOUT_SECONDS, engine_of, open_source
from faultcap.cut.standard import Standard
from faultcap.drafting.reports import Report, draft_report
from faultcap.errors import Cancelled, Refusal
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.runner.errors import Interrupted, WorkspaceError
from faultcap.runner.gateway import Answers
from faultcap.runner.runner import Runner
from faultcap.runner.sandbox.isolation import IsolationRequired
from faultcap.spec.dataset import SEPARATOR, Dataset
from faultcap.spec.journal import StatementRan
from faultcap.spec.recipe import Need, Recipe
from faultcap.spec.target import Target
from faultcap.trial import Trial, run_trial

MOST_ROWS = 20_000
MOST_SQLITE_ROWS = 500_000
MOVED_ON = "The source is read as it is now, so its data may have moved on since the report."
FIRST_YEAR = 2000
"""A report from before it has a time that nobody set."""
SHORTEST_QUOTED = 4


@dataclass(frozen=True)
class Options:
    database: str | None = None
    """Which of the target's databases the source is, if it has several."""
    passes_on: str | None = None
    most_rows: int | None = None
    source_seconds: float = TIMEOUT_SECONDS
    answers: Answers | None = None
    cancel: threading.Event = field(default_factory=threading.Event)
    on_progress: Callable[[Cut], None] = lambda cut: None


def cut(report: Report, address: str, runner: Runner, options: Options) -> Cut:
    """Raises Refusal for a source or an argument that cannot be used, and Cancelled."""
    database = database_for(runner.target, address, options.database)
    if options.passes_on:
        runner.target.build(options.passes_on)
    # The request keeps its values, since rows are found by them. They are disguised together with the rows.
    recipe = draft_report(report, Sanitizer(os.urandom(32), secrets_only=True), target=runner.target).recipe
    outcome = Cut(
        reported_at=report.occurred_at,
        needs=[each if isinstance(each, Need) else Need(name=each) for each in recipe.needs],
    )
    if outcome.needs:
        outcome.reason = " ".join(
            ["The report is not enough to send its request.", *(each.reason for each in outcome.needs)]
        )
    elif not recipe.assertions:
        outcome.reason = "No request in the report met a server error."
    else:
        if report.occurred_at and report.occurred_at.year >= FIRST_YEAR and runner.can_set_a_clock():
            recipe = replace(recipe, clock=report.occurred_at.isoformat(timespec="seconds"))
        engine = runner.target.databases[database].engine
        with open_source(address, engine, runner, options.source_seconds, options.cancel) as source:
            most = options.most_rows or (MOST_SQLITE_ROWS if engine == "sqlite" else MOST_ROWS)
            subject = Subject(report, recipe, database, source, most, options.answers, options.cancel)
            outcome.read_at = source.opened_at
            _Cutter(subject, runner.for_target(runner.target_file, runner.build), options, outcome).run()
    return outcome


def database_for(target: Target, address: str, named: str | None) -> str:
    engine = engine_of(address)
    fitting = [name for name, each in target.databases.items() if named in (name, None)]
    fitting = [name for name in fitting if target.databases[name].engine == engine] or fitting
    if len(fitting) != 1:
        advice = (
            f"Give --database, one of: {', '.join(target.databases)}."
            if target.databases
            else "Add one under `databases`."
        )
        raise Refusal(
            f"A cut needs to know which database of the target {target.name} the source is. {advice}",
            code="no_database",
        )
    return fitting[0]


class _Cutter:
    def __init__(self, subject: Subject, runner: Runner, options: Options, outcome: Cut) -> None:
        self._subject = subject
        self._runner = runner
        self._options = options
        self._outcome = outcome
        self._catalog = subject.source.catalog
        self._schema = "".join(statement + SEPARATOR for statement in subject.source.schema())
        self._began = time.monotonic()
        self._replayers: list[Replayer] = []
        self._cold_runs = 0

    def run(self) -> None:
        outcome = self._outcome
        try:
            self._reach("finding_rows")
            with playing(self._runner, self._subject) as replayer, ThreadPoolExecutor(1) as pool:
                self._replayers.append(replayer)
                # Migrating from nothing is slow, and not needed until the failure has come.
                standard = pool.submit(Standard, self._runner, self._subject)
                try:
                    replayer.open()
                    self._reach("reproducing")
                    first = reproduce(replayer)
                    outcome.seconds_to_reproduce = (
                        round(time.monotonic() - self._began, 2) if first.reproduced else None
                    )
                except WorkspaceError:
                    standard.result().require_known_history()
                    raise
                self._standard = standard.result()
                self._standard.require_known_history()
                outcome.reason = self._finish(replayer, first) if first.reproduced else self._why_not(first)
        except (WorkspaceError, IsolationRequired, Interrupted) as error:
            if self._options.cancel.is_set():
                raise Cancelled from None
            outcome.reason = self._without_rows(str(error))
        self._reach(outcome.stage)

    def _reach(self, stage: Stage) -> None:
        self._outcome.stage = stage
        self._outcome.runs = self._cold_runs + sum(each.runs for each in self._replayers)
        self._outcome.rows.read = len(self._read())
        self._options.on_progress(self._outcome)

    def _read(self) -> Rows:
        read: Rows = {}
        for each in self._replayers:
            read |= each.read
        return read

    def _why_not(self, found: Settled) -> str:
        if found.played.fails:
            doubts = "; ".join(map(str, found.doubts[:3]))
            return f"The exception came, but it may rest on rows that were left out, so there is no case. {doubts}."
        bounded = f", with up to {found.bound:,} for each statement" if found.truncated else ""
        said = self._without_rows(found.played.summary).rstrip(".")
        return f"The failure did not come on {len(found.rows):,} rows{bounded}: {said}. {MOVED_ON}"

    def _without_rows(self, message: str) -> str:
        """What a process or a database said may quote raw rows."""
        message = message.partition(" Its log ends:")[0]
        values = {value for row in self._read().values() for value in row.values() if isinstance(value, str)}
        for value in sorted(
            (each for each in values if len(each) >= SHORTEST_QUOTED and each in message), key=len, reverse=True
        ):
            message = message.replace(value, "…")
        return message

    def _finish(self, replayer: Replayer, first: Settled) -> str:
        self._standard_rows = self._standard.rows()
        replayer.drop_needless_sign_in(first.rows)
        reason = ""
        for replayer.thorough in (False, True):
            self._reach("shrinking")
            shrunk = Shrinker(replayer, first, self._standard_rows).run()
            if self._options.passes_on and not self._passes(
                self._as_case(replayer, self._subject.recipe, shrunk.rows, first.played)
            ):
                shrunk.rows = self._with_what_the_fix_reads(shrunk, first)
            self._reach("disguising")
            disguised = self._disguise(replayer, shrunk, first.played)
            self._reach("confirming")
            if not (reason := self._confirm(replayer, disguised, shrunk, first.played)):
                return self._outcome.reason
        return reason

    def _with_what_the_fix_reads(self, shrunk: Shrunk, first: Settled) -> Rows:
        if self._subject.source.engine == "sqlite":
            return first.rows
        with playing(self._fixed(), self._subject) as replayer:
            self._replayers.append(replayer)
            replayer.open(for_the_fix=shrunk.rows)
            replayer.play(replayer.rows, bound=first.bound, reset=False)
            return replayer.rows | shrunk.rows

    def _fixed(self) -> Runner:
        return self._runner.for_target(self._runner.target_file, self._options.passes_on or "")

    def _disguise(self, replayer: Replayer, shrunk: Shrunk, failing: Played) -> Disguised:
        ties = Ties(self._catalog, shrunk.rows)
        # A value that hides a row from the near miss would let a fixed build pass without meeting that row.
        course = replayer.play(shrunk.near_miss.applied(shrunk.rows, ties)).course if shrunk.near_miss else None

        def holds(recipe: Recipe, rows: Rows, near_miss: NearMiss | None) -> bool:
            played = replayer.play(rows, recipe)
            if not played.fails or played.statuses != failing.statuses:
                return False
            if near_miss:
                well = replayer.play(near_miss.applied(rows, ties), recipe)
                if not well.is_well or well.course != course:
                    return False
            return not (replayer.thorough and self._options.passes_on) or self._passes(
                self._as_case(replayer, recipe, rows, failing)
            )

        return disguise(
            _expecting(self._subject.recipe, shrunk.well),
            shrunk.rows,
            shrunk.near_miss,
            self._catalog,
            self._schema,
            self._standard,
            self._standard_rows,
            holds,
        )

    def _confirm(self, replayer: Replayer, disguised: Disguised, shrunk: Shrunk, failing: Played) -> str:
        """Runs the case as a gate would. Says why it is no case, if it is not."""
        recorded = {identity: row for identity, row in disguised.rows.items() if identity not in self._standard_rows}
        sentence, deciding = explain(disguised.near_miss, recorded, self._catalog, failing, shrunk.well)
        recipe = _as_disguised(self._as_case(replayer, disguised.recipe, disguised.rows, failing), disguised.kept)
        recipe = replace(
            recipe,
            title=sentence.partition(". ")[0]
            if deciding
            else f"{self._subject.report.raised or 'A server error'} on existing data",
        )
        recipe = replace(recipe, assertions=[replace(each, note=each.note and sentence) for each in recipe.assertions])
        trial = self._cold(self._runner, recipe)
        played = Played(self._subject.report, recipe, trial.journal.events)
        if trial.result.outcome != "assertion_failed" or not played.fails:
            return self._without_rows(f"The shrunken case did not fail in a new workspace: {trial.result.reason}")
        if self._options.passes_on and not (fixed := self._cold(self._fixed(), recipe)).passed:
            return self._without_rows(f"The case does not pass on {self._options.passes_on}: {fixed.result.reason}")
        outcome = self._outcome
        outcome.reproduced, outcome.reason, outcome.recipe, outcome.result = True, sentence, recipe, trial.result
        outcome.kept, outcome.deciding, outcome.rows.kept = disguised.kept, deciding, len(recorded)
        return ""

    def _as_case(self, replayer: Replayer, recipe: Recipe, rows: Rows, failing: Played) -> Recipe:
        written = {table for each in failing.of(StatementRan) for table in each.written}
        dataset = Dataset(
            schema=self._schema,
            standard=as_tables({identity: row for identity, row in rows.items() if identity in self._standard_rows}),
            rows=as_tables({identity: row for identity, row in rows.items() if identity not in self._standard_rows}),
            counters={table: last for table, last in replayer.counters.items() if table in written},
            reported_at=when.isoformat() if (when := self._outcome.reported_at) else None,
            read_at=self._subject.source.opened_at.isoformat(timespec="seconds"),
        )
        return replace(recipe, data={self._subject.database: dataset})

    def _passes(self, recipe: Recipe) -> bool:
        return self._cold(self._fixed(), recipe).passed

    def _cold(self, runner: Runner, recipe: Recipe) -> Trial:
        self._cold_runs += 1
        return run_trial(runner, recipe, answers=self._options.answers, cancel=self._options.cancel)


def _as_disguised(recipe: Recipe, kept: list[Kept]) -> Recipe:
    """Marked, so that no later sanitizing or disguise changes its rows again."""
    [(database, dataset)] = recipe.data.items()
    in_rows: dict[str, list[str]] = {}
    for each in kept:
        if each.where.rpartition(".")[0] in dataset.rows:
            in_rows.setdefault(each.where, []).append(each.value)
    dataset = replace(dataset, kept=in_rows)
    return replace(recipe, data={database: replace(dataset, disguised=dataset.rows_digest)})


def _expecting(recipe: Recipe, well: Played | None) -> Recipe:
    """The near miss shows what a good answer looks like, which for a form is a redirect."""
    good = {each.step: each.status for each in well.answers if hasattr(each, "status")} if well else {}
    steps = [
        replace(step, expect=sorted({*step.expected_statuses, good[step.id]}, key=str))
        if step.id in good and step.id in failing_steps(recipe) and isinstance(step.expect, list)
        else step
        for step in recipe.steps
    ]
    return replace(recipe, steps=steps)
