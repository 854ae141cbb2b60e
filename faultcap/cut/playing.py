"""One workspace in which a recipe is played many times, each on other rows. Raw rows exist nowhere else."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from faultcap.cut.catalog import RowId, Rows, as_tables
from faultcap.cut.checking import Checker, Doubt
from faultcap.cut.following import Follower
from faultcap.cut.outcomes import Played, failing_steps
from faultcap.cut.sources.opening import reader_of
from faultcap.cut.sources.source import Source
from faultcap.drafting.reports import Report
from faultcap.errors import Refusal
from faultcap.runner.databases.engine import Server
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.gateway import Answers
from faultcap.runner.runner import Runner
from faultcap.runner.scenario import Scenario
from faultcap.runner.state.bases import Session
from faultcap.runner.workspace.system import System
from faultcap.runner.workspace.workspace import RunContext
from faultcap.spec.journal import TARGET, ScenarioBroke, StatementRan
from faultcap.spec.recipe import Recipe
from faultcap.spec.rules.recipes import check_recipe

BOUND_FOR_MIGRATIONS = 5000
POLL_SECONDS = 0.02
LATE_LOG_SECONDS = 0.5
"""A server may write its traceback, or send its report, just after it has answered."""


@dataclass
class Subject:
    """What one cut is about."""

    report: Report
    recipe: Recipe
    database: str
    source: Source
    most_rows: int
    answers: Answers | None = None
    cancel: threading.Event | None = None


@contextmanager
def playing(runner: Runner, subject: Subject) -> Iterator["Replayer"]:
    with runner.workspace(subject.recipe, subject.answers, subject.cancel) as (system, run):
        replayer = Replayer(subject, runner, system, run)
        try:
            yield replayer
        finally:
            if replayer.checker:
                replayer.checker.close()


class Replayer:
    def __init__(self, subject: Subject, runner: Runner, system: System, run: RunContext) -> None:
        self.subject = subject
        self.catalog = subject.source.catalog
        self.runs = 0
        self.rows: Rows = {}
        """Those of the last play, with any that it copied in."""
        self.pinned: set[RowId] = set()
        """The rows that starting and the set-up use. Those are not repeated for each play."""
        self.thorough = False
        """Whether they are repeated after all, for a target that remembers too much between plays."""
        self._target, self._system, self._run = runner.target, system, run
        self._engine = system.databases.engines[subject.database]
        self._prepared: Rows = {}
        self._copied: Rows = {}
        self._sessions: dict[bytes, tuple[bytes, Rows]] = {}
        self._started = False
        self.follower: Follower | None = None
        self.checker: Checker | None = None
        self.counters: dict[str, int] = {}

    @property
    def read(self) -> Rows:
        """All that came from the source."""
        return self.follower.read if self.follower else self._copied

    def open(self, for_the_fix: Rows | None = None) -> None:
        """Start on the source's schema, with just the rows that `migrate` and `prepare` ask for.

        A fixed build starts with the rows found so far, and its migrations may change any table.
        """
        source, services = self.subject.source, self._system.services
        self._system.start_clock(self.subject.recipe)
        services.create()
        self._engine.load_schema(source.schema())
        if isinstance(self._engine, Server):
            now = self.subject.recipe.starts_at
            self.follower = Follower(
                source, self._engine, f"{now or source.opened_at:%Y-%m-%d %H:%M:%S}", self.subject.most_rows
            )
            self.checker = Checker(self.follower, self._engine)
            self.follower.bound = BOUND_FOR_MIGRATIONS
            next(tap for tap in self._system.taps if tap.server is self._engine).watchers.append(self.follower)
            self.follower.rows = dict(for_the_fix or {})
            self._engine.put(as_tables(self.follower.rows))
            self._count_on()
        else:
            self._copy_all()
        self._prepare()
        if for_the_fix is None:
            self._require_same_columns()
            self._prepared = self._made(self.rows)
        self.pinned = self._at_start = set(self.rows) if self.follower else set()

    def _count_on(self) -> None:
        """A row that the target makes must not get the id of one in the source."""
        source = self.subject.source
        for table in self.catalog.tables.values():
            if table.serial:
                [(last,)] = source.records(f"SELECT max({source.name(table.serial)}) FROM {table.reference}")
                self.counters |= {table.name: int(last)} if last else {}
        self._engine.count_from(self.counters)

    def _copy_all(self) -> None:
        most = self.subject.most_rows
        for table in self.catalog.tables.values():
            self.rows |= self.subject.source.rows(table, most=most + 1)
            if len(self.rows) > most:
                raise Refusal(
                    f"The source has more than {most:,} rows, and nothing was written. Raise --max-rows.",
                    code="row_budget_spent",
                )
        self.subject.source.require_copyable()
        self._copied = self.rows
        self._engine.put(as_tables(self.rows))
        self._system.workspace.hand_over(self._engine.database.path or "")

    def _prepare(self) -> None:
        try:
            self._system.services.migrate()
            self._system.services.prepare()
        finally:
            self._catch_up()

    def _catch_up(self) -> None:
        if self.follower:
            self.follower.raise_failure()
            self.rows = dict(self.follower.rows)

    def _require_same_columns(self) -> None:
        with closing(reader_of(self._engine)) as reader:
            now = reader.catalog.tables
        for name, table in self.catalog.tables.items():
            if name not in now or now[name].columns.keys() != table.columns.keys():
                raise Refusal(
                    f"The build's migrations change the table {name}, so the source is older than the build. "
                    "Cut with the build that the source belongs to, and give this one as --passes-on.",
                    code="source_is_older",
                )

    def _made(self, given: Rows) -> Rows:
        """The rows that the workspace holds now, and that are not among these as they are."""
        with closing(reader_of(self._engine)) as reader:
            held = [reader.rows(table) for table in self.catalog.tables.values()]
        return {identity: row for rows in held for identity, row in rows.items() if given.get(identity) != row}

    def play(
        self,
        rows: Mapping[RowId, dict],
        recipe: Recipe | None = None,
        *,
        bound: int | None = None,
        restart: bool = False,
        reset: bool = True,
        past_sign_in: bool = False,
    ) -> Played:
        """With a `bound`, rows are copied in as statements ask for them.

        Only with `past_sign_in` does a step's `unlike` count, which takes one more request.
        """
        self._system.check_alive()
        self.runs += 1
        recipe = replace(recipe or self.subject.recipe, settle="1ms")
        # What a good answer looks like is not known yet, so a step that failed may have any status.
        failing = failing_steps(recipe)
        steps = [
            replace(step, expect=None, unlike=step.unlike if past_sign_in else None) if step.id in failing else step
            for step in recipe.steps
        ]
        recipe = replace(recipe, steps=steps)
        self.rows = dict(rows)
        if self.follower:
            self.follower.rows, self.follower.bound, self.follower.truncated = dict(rows), bound, False
        start = len(self._run.recorder.events)
        self._system.start_clock(recipe)
        try:
            session = self._set_up(recipe, restart=restart or self.thorough, reset=reset)
        except WorkspaceError as error:
            self._started = False
            return Played(self.subject.report, recipe, [], str(error))
        if session is None:
            return Played(self.subject.report, recipe, self._run.recorder.events[start:], "the set-up failed")
        self._system.services.collect(flush=True)
        start = len(self._run.recorder.events)
        if self.follower:
            self.follower.seen = {}
        Scenario(recipe, self._target, self._system, self._run, session).play()
        deadline = time.monotonic() + LATE_LOG_SECONDS
        while True:
            self._system.services.collect(flush=True)
            played = Played(self.subject.report, recipe, self._run.recorder.events[start:])
            if not played.awaits_its_stack or time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        self._catch_up()
        if self.subject.recipe.clock and played.of(ScenarioBroke) and self._system.why_clock_is_unmeasured():
            # The report's time is used only where the target can follow it.
            self.subject.recipe = replace(self.subject.recipe, clock=None)
            return self.play(rows, bound=bound, restart=True, reset=reset)
        return played

    def doubts(self, last: Played) -> list[Doubt]:
        """Of the last play. SQLite has no tap, and its first play has every row."""
        return self.checker.doubts({each.error for each in last.of(StatementRan)}) if self.checker else []

    def drop_needless_sign_in(self, rows: Rows) -> None:
        """A failure that anyone meets needs no user, and its good answer is rightly the one that anyone gets."""
        recipe = self.subject.recipe
        if any(step.seed for step in recipe.setup):
            steps = [replace(step, principal=None, unlike=step.unlike and "sign_in_page") for step in recipe.steps]
            anonymous = replace(recipe, principals={}, setup=[], steps=steps)
            if not any(check_recipe(anonymous)) and self.play(rows, anonymous).fails:
                self.subject.recipe, self.pinned = anonymous, self._at_start

    def _set_up(self, recipe: Recipe, *, restart: bool, reset: bool) -> Session | None:
        def signature() -> bytes:
            return msgspec.json.encode([recipe.setup, [self.rows.get(each) for each in sorted(self.pinned, key=repr)]])

        known = None if self.thorough else self._sessions.get(signature())
        if reset:
            made = {} if self.thorough else self._prepared | (known[1] if known else {})
            self._engine.put(as_tables(self.rows | made), in_place_of=self.catalog.tables)
        # A disguised row is held under another key or spelling, and would pass for one that the set-up made.
        respelled = self._made(self.rows | self._prepared) if reset and self._sessions and not known else {}
        if self.thorough:
            self._prepare()
        before = set(self.rows)
        if restart or not self._started or not self._system.services.is_running(TARGET):
            self._system.services.restart()
            self._started = True
        if known:
            return msgspec.json.decode(known[0], type=Session)
        session = Session()
        worked = Scenario(recipe, self._target, self._system, self._run, session).set_up()
        self._catch_up()
        if worked and reset:
            made = self._made(self.rows | self._prepared | respelled)
            if not self._sessions:
                self.pinned = self.pinned | (self.rows.keys() - before) | (made.keys() & self.rows.keys())
            self._sessions[signature()] = msgspec.json.encode(session), made
        return session if worked else None
