"""Runs recipes on one build of a target."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec

from faultcap import __version__, seam
from faultcap.errors import Refusal
from faultcap.runner.errors import Deadline, Interrupted, WorkspaceError
from faultcap.runner.gateway import Answers, destinations
from faultcap.runner.provisioning import NoBase, Provisioner, fresh_values, journal_fixtures_of
from faultcap.runner.recorder import RUN, Activity, Recorder
from faultcap.runner.sandbox import folders
from faultcap.runner.sandbox.clock import clock_library
from faultcap.runner.sandbox.isolation import IsolationRequired
from faultcap.runner.sandbox.network import stand_in_addresses
from faultcap.runner.sandbox.supervisor.client import View
from faultcap.runner.scenario import Scenario
from faultcap.runner.state.bases import Base, BaseStore, FolderBases, ImportedFiles, NoBases, Session
from faultcap.runner.state.builds import Artifact
from faultcap.runner.workspace.system import System, open_system
from faultcap.runner.workspace.workspace import Installation, RunContext
from faultcap.spec.common import version_of
from faultcap.spec.journal import (
    AnyEvent,
    GapFound,
    Journal,
    Manifest,
    PhaseStarted,
    RunFinished,
    ScenarioBroke,
)
from faultcap.spec.placeholders import Unbound
from faultcap.spec.recipe import Recipe, reads_log
from faultcap.spec.result import Versions
from faultcap.spec.target import TargetFile

LAST_CALLS_SECONDS = 2
"""How long a target that has dependencies may take to stop. One without any is killed at once."""

STALL_SECONDS = 3.0

OnEvent = Callable[[AnyEvent], None]


class BaseFailed(Refusal):
    """`journal` holds the attempt, and can be judged like any run's."""

    code = "base_failed"

    def __init__(self, journal: Journal) -> None:
        reasons = " ".join(gap.reason for gap in journal.of(GapFound))
        super().__init__(f"The base could not be made. {reasons or 'Its set-up made a call that was not answered.'}")
        self.journal = journal


class _Incomplete(Exception):
    """The recipe lacks something, so nothing is started."""


class Runner:
    """Safe to use from several threads. Whatever the target does ends up in a journal, never in an exception."""

    def __init__(
        self,
        target_file: TargetFile,
        build: str,
        *,
        scratch: Path | None = None,
        cache: Path | None = None,
        bases: BaseStore | None = None,
        hidden: Iterable[Path] = (),
        imported: ImportedFiles | None = None,
    ) -> None:
        target_file.target.build(build)
        self.target_file = target_file
        self.target = target_file.target
        self.build = build
        self._scratch = folders.private_folder(scratch or folders.default_scratch())
        self._cache = folders.private_folder(cache or folders.default_cache())
        self._bases = bases or FolderBases(self._cache / "bases")
        self._hidden = [Path(path).resolve() for path in (*hidden, folders.store_home(), self._cache / "bases")]
        self._imported = imported
        self._lock = threading.Lock()
        self._opened: tuple[Installation, Provisioner] | None = None

    def __enter__(self) -> Self:
        folders.sweep(self._scratch)
        return self

    def __exit__(self, *_: object) -> None:
        self._opened = None

    def run(
        self,
        recipe: Recipe,
        base: Base | None = None,
        answers: Answers | None = None,
        on_event: OnEvent | None = None,
        cancel: threading.Event | None = None,
        stall: float = STALL_SECONDS,
    ) -> Journal:
        """Given a `base`, even one made by another build, the run starts from its state with this build's code.

        It plays one order of a recipe that interleaves. `faultcap.orders` plays them all.
        """
        return self._attempt(recipe, base, answers, on_event, cancel, stall, play=True)[0]

    def base_for(
        self,
        recipe: Recipe,
        answers: Answers | None = None,
        on_event: OnEvent | None = None,
        cancel: threading.Event | None = None,
    ) -> Base:
        journal, base = self._attempt(recipe, None, answers, on_event, cancel, 0, play=False)
        if base is None:
            raise BaseFailed(journal)
        return base

    def for_target(self, target_file: TargetFile, build: str) -> "Runner":
        """Another runner with this one's folders, which keeps no base."""
        return Runner(
            target_file, build, scratch=self._scratch, cache=self._cache, bases=NoBases(), hidden=self._hidden
        )

    @contextmanager
    def workspace(
        self, recipe: Recipe, answers: Answers | None = None, cancel: threading.Event | None = None
    ) -> Iterator[tuple[System, RunContext]]:
        """A workspace with nothing started, in which to play many scenarios. It raises what a run journals."""
        installation, _ = self._open()
        run = RunContext(
            Recorder(), Activity(), Deadline("cut_seconds", cancel), answers, True, self._clock_library(recipe)
        )
        installation.artifact.install(self._scratch, run.recorder, Deadline("install_seconds", cancel))
        with open_system(installation, run, fresh_values(os.urandom(32), self.target, recipe), None) as system:
            yield system, run

    def _attempt(
        self,
        recipe: Recipe,
        base: Base | None,
        answers: Answers | None,
        on_event: OnEvent | None,
        cancel: threading.Event | None,
        stall: float,
        *,
        play: bool,
    ) -> tuple[Journal, Base | None]:
        started_at, recorder, activity = seam.now(), Recorder(on_event), Activity()
        with _journaling_failure(recorder, activity):
            imported = self._require_complete(recipe)
            installation, provisioner = self._open()
            installation.artifact.install(self._scratch, recorder, Deadline("install_seconds", cancel))
            run = RunContext(
                recorder,
                activity,
                Deadline("run_seconds", cancel),
                answers,
                reads_log(recipe),
                self._clock_library(recipe),
                stall,
            )
            if base is None:
                base = provisioner.base_for(recipe, imported, run)
            else:
                journal_fixtures_of(base, recorder)
            if play:
                self._play(installation, run, recipe, base)
        recorder.add(RunFinished(), RUN)
        versions = Versions(
            build=self._opened[0].artifact.version if self._opened else None,
            base=base.version if base else None,
            runner=__version__,
            assertions=version_of(recipe.assertions),
        )
        manifest = Manifest(
            target=self.target.name,
            build=self.build,
            destinations=destinations(self.target, answers),
            principals=list(recipe.principals),
            probes={name: probe.key for name, probe in self.target.probes.items()},
            databases={name: database.engine for name, database in self.target.databases.items()},
        )
        return Journal(started_at=started_at, manifest=manifest, versions=versions, events=recorder.events), base

    def _play(self, installation: Installation, run: RunContext, recipe: Recipe, base: Base) -> None:
        session = msgspec.json.decode(msgspec.json.encode(base.session), type=Session)
        with open_system(installation, run, fresh_values(base.secret, self.target, recipe), base) as system:
            if base.build != installation.artifact.version:
                system.services.migrate()
            system.services.start()
            scenario = Scenario(recipe, self.target, system, run, session)
            if base.kind == "copy" or scenario.set_up():
                system.services.collect(flush=True)
                scenario.play()
            system.collect()
            run.activity.began(run.recorder.add(PhaseStarted(phase="stop"), RUN).seq)
            if self.target.dependencies:
                system.services.stop_callers(LAST_CALLS_SECONDS)
            else:
                system.services.kill_target()

    def _clock_library(self, recipe: Recipe) -> Path | None:
        return clock_library(self._cache) if recipe.has_a_clock else None

    def can_set_a_clock(self) -> bool:
        with suppress(WorkspaceError):
            return bool(clock_library(self._cache)) and not self.target.stop
        return False

    def _require_complete(self, recipe: Recipe) -> Mapping[str, bytes]:
        """The files of the recipe's imported base. They are asked for every time, since they can be withdrawn."""
        if recipe.needs:
            names = ", ".join(need if isinstance(need, str) else need.name for need in recipe.needs)
            raise _Incomplete(f"The recipe still needs: {names}. Supply each, then remove it from `needs`.")
        if recipe.imported_base is None:
            return {}
        if self._imported is None:
            raise _Incomplete("The recipe starts from an imported base. Run it in the store that holds that base.")
        try:
            return self._imported(recipe.imported_base)
        except Refusal as refusal:
            raise _Incomplete(refusal.detail) from None

    def _open(self) -> tuple[Installation, Provisioner]:
        with self._lock:
            if self._opened is None:
                skip = [*self._hidden, self._scratch, self._cache]
                artifact = Artifact(self.target_file, self.build, self._cache, skip)
                shown = [artifact.folder, self.target_file.directory, Path(sys.prefix), Path(sys.base_prefix)]
                hosts = stand_in_addresses(host for each in self.target.dependencies.values() for host in each.hosts)
                installation = Installation(self.target, artifact, self._scratch, View(self._hidden, shown, hosts))
                self._opened = installation, Provisioner(installation, self._bases)
            return self._opened


@contextmanager
def _journaling_failure(recorder: Recorder, activity: Activity) -> Iterator[None]:
    try:
        yield
    except NoBase:
        pass
    except _Incomplete as error:
        recorder.add(GapFound(outcome="capture_incomplete", reason=str(error)), activity.cause)
    except IsolationRequired as error:
        recorder.add(GapFound(outcome="policy_blocked", reason=str(error)), activity.cause)
    except Interrupted as error:
        recorder.add(ScenarioBroke(reason=str(error)), activity.cause)
        recorder.add(GapFound(outcome="measurement_failed", reason=str(error)), activity.cause)
    except WorkspaceError as error:
        recorder.add(GapFound(outcome="provisioning_failed", reason=str(error)), activity.cause)
    except (OSError, Unbound) as error:
        recorder.add(
            GapFound(outcome="provisioning_failed", reason=f"The workspace could not be made: {error}."), activity.cause
        )
