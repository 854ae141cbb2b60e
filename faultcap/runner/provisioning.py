"""Making a base, and finding one that is already made."""

import hashlib
import os
import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

import msgspec

from faultcap import __version__, seam
from faultcap.runner.databases.engines import server_programs
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.recorder import RUN, Recorder
from faultcap.runner.sandbox.folders import make_room
from faultcap.runner.sandbox.processes import CHECK_SECONDS
from faultcap.runner.scenario import Scenario
from faultcap.runner.state.bases import Base, BaseStore, Session, fresh_value
from faultcap.runner.state.freezing import freeze, ports_mentioned
from faultcap.runner.workspace.system import System, open_system
from faultcap.runner.workspace.workspace import Installation, RunContext, Workspace
from faultcap.spec.common import seconds, version_of
from faultcap.spec.journal import CallBlocked, FixtureRequired, FixtureUsed, GapFound, ProcessExited
from faultcap.spec.placeholders import fresh_names
from faultcap.spec.recipe import Recipe
from faultcap.spec.target import Target

CLEAN_STOP_SECONDS = 10
BASES_IN_MEMORY = 4
SPOILS_A_BASE = (CallBlocked, FixtureRequired, GapFound)


class NoBase(Exception):
    """The base could not be made, and the journal already says why."""


def fresh_values(secret: bytes, target: Target, recipe: Recipe) -> dict[str, str]:
    """Only those that a placeholder names. CEL that reads another has misspelt it, and must not get a value."""
    return {name: fresh_value(secret, name) for name in sorted(fresh_names(target, recipe))}


def journal_fixtures_of(base: Base, recorder: Recorder) -> None:
    """A run rests on the fixtures that answered its base's set-up, though it did not see them used."""
    for use in base.fixtures_used:
        recorder.add(msgspec.structs.replace(use), RUN)


class Provisioner:
    def __init__(self, installation: Installation, store: BaseStore) -> None:
        self._installation = installation
        self._store = store
        self._recent: dict[str, tuple[Base, object]] = {}
        self._making: dict[str, threading.Lock] = {}
        self._lock = threading.Lock()

    def base_for(self, recipe: Recipe, imported: Mapping[str, bytes], run: RunContext) -> Base:
        key = self._key(recipe, imported)
        with self._alone(key, run):
            base = self._find(key, run)
            if base is None:
                base = self._make(key, recipe, imported, run)
                self._store.put(base)
            else:
                journal_fixtures_of(base, run.recorder)
            self._remember(base, run)
            return base

    def _key(self, recipe: Recipe, imported: Mapping[str, bytes]) -> str:
        installation = self._installation
        return version_of(
            [
                __version__,
                installation.artifact.version,
                installation.artifact.values,
                server_programs(installation.target),
                str(installation.scratch),
                [os.environ.get(name) for name in installation.target.pass_env],
                [recipe.setup, recipe.principals, recipe.settle] if installation.target.base == "copy" else None,
                recipe.imported_base,
                recipe.data,
                [recipe.clock, recipe.has_a_clock],
                {name: hashlib.sha256(data).hexdigest() for name, data in imported.items()},
            ]
        )

    @contextmanager
    def _alone(self, key: str, run: RunContext) -> Iterator[None]:
        """Runs that start together wait for one base, and do not each make their own."""
        making = self._making.setdefault(key, threading.Lock())
        while not making.acquire(timeout=CHECK_SECONDS):
            run.deadline.check()
        try:
            yield
        finally:
            making.release()

    def _find(self, key: str, run: RunContext) -> Base | None:
        base, answers = self._recent.get(key, (None, None))
        if base and not base.expired and (answers is run.answers or not base.fixtures_used):
            return base
        base = self._store.get(key) if self._installation.artifact.has_source else None
        return base if base and base.reusable and not base.expired else None

    def _remember(self, base: Base, run: RunContext) -> None:
        with self._lock:
            self._recent.pop(base.key, None)
            self._recent[base.key] = base, run.answers
            if len(self._recent) > BASES_IN_MEMORY:
                del self._recent[next(iter(self._recent))]

    def _make(self, key: str, recipe: Recipe, imported: Mapping[str, bytes], run: RunContext) -> Base:
        target, artifact = self._installation.target, self._installation.artifact
        secret, session, now = secrets.token_bytes(32), Session(), seam.now()
        files, remembered, ports, folder = b"", b"", {}, None
        clock = None
        if _has_work(target, recipe):
            with open_system(self._installation, run, fresh_values(secret, target, recipe), None) as system:
                self._build(system, recipe, imported, session, run)
                workspace = system.workspace
                clock = system.now() if recipe.has_a_clock else None
                files = freeze(workspace.path, workspace.code, workspace.rendered)
            remembered = msgspec.json.encode(session)
            ports = ports_mentioned(workspace.network.ports, files, remembered)
            if any(workspace.supervisor.folder.name.encode() in each for each in (files, remembered)):
                folder = str(workspace.supervisor.folder)
        events = run.recorder.events
        # Later runs would start from this base without ever seeing what was wrong with it.
        if any(isinstance(event, SPOILS_A_BASE) for event in events):
            raise NoBase
        fixtures_used = [event for event in events if isinstance(event, FixtureUsed)]
        return Base(
            key=key,
            version=version_of([key, secret, remembered, hashlib.sha256(files).hexdigest()]),
            build=artifact.version,
            kind=target.base,
            created_at=now,
            expires_at=now + timedelta(seconds=seconds(target.base_ttl)),
            reusable=artifact.has_source and not fixtures_used,
            secret=secret,
            files=files,
            session=session,
            fixtures_used=fixtures_used,
            imported_base=recipe.imported_base,
            clock=clock or recipe.starts_at,
            ports=ports,
            folder=folder,
        )

    def _build(
        self, system: System, recipe: Recipe, imported: Mapping[str, bytes], session: Session, run: RunContext
    ) -> None:
        """The stages of a base, in their one order."""
        services = system.services
        system.start_clock(recipe)
        services.create()
        system.load(recipe.data)
        services.migrate()
        services.prepare()
        _load_files(system.workspace, imported)
        system.start_clock(recipe)  # However long migrating took, the target starts at the recipe's time.
        if self._installation.target.base == "copy" and recipe.setup:
            services.start()
            if not Scenario(recipe, self._installation.target, system, run, session).set_up():
                raise NoBase
        services.stop_cleanly(CLEAN_STOP_SECONDS)
        for event in run.recorder.events:
            if isinstance(event, ProcessExited):
                raise WorkspaceError(
                    f"The process {event.service} ended with exit code {event.code} during the set-up."
                )
        system.workspace.supervisor.ask("kill_all")


def _load_files(workspace: Workspace, imported: Mapping[str, bytes]) -> None:
    for name in imported:
        # A log that `prepare` left would be replayed into the database that replaces its own.
        for suffix in ("-wal", "-shm", "-journal"):
            make_room(workspace.path, name + suffix)
    workspace.write(imported)


def _has_work(target: Target, recipe: Recipe) -> bool:
    prepares = target.prepare or target.databases or any(service.prepare for service in target.services.values())
    return bool(prepares or recipe.imported_base or (target.base == "copy" and recipe.setup))
