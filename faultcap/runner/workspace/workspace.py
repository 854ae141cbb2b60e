"""One throwaway folder with its network and its gateway, and the running of commands in it."""

import os
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from faultcap.limits import limit
from faultcap.runner.errors import Deadline, Interrupted, WorkspaceError
from faultcap.runner.gateway import Answers, Gateway
from faultcap.runner.recorder import Activity, Recorder
from faultcap.runner.sandbox.clock import Clock
from faultcap.runner.sandbox.folders import make_room
from faultcap.runner.sandbox.isolation import NOT_MEASURED, UNWATCHED, supervise
from faultcap.runner.sandbox.network import HOST, RETRY_SECONDS, Network
from faultcap.runner.sandbox.outside import OutsideWatch
from faultcap.runner.sandbox.processes import CHECK_SECONDS, Process
from faultcap.runner.sandbox.programs import NO_UPDATE_CHECK, require_program
from faultcap.runner.sandbox.supervisor.client import View
from faultcap.runner.state.bases import Base
from faultcap.runner.state.builds import Artifact, arguments_of
from faultcap.runner.state.freezing import Stamps, stamps_of, thaw
from faultcap.runner.workspace.databases import Databases, tap_port_names
from faultcap.spec.journal import TARGET, WorkspaceOpened
from faultcap.spec.placeholders import Unbound, expand
from faultcap.spec.target import Command, Target

STOP_SECONDS = 120
UNBUFFERED = {"PYTHONUNBUFFERED": "1"}
"""Python holds back what it prints to a pipe, so a line that was written would look absent."""
PROXY = ""
"""The gateway's name for its proxy, among those of the dependencies."""


def port_name(service: str) -> str:
    """The placeholder that stands for a process's port."""
    return "port" if service == TARGET else f"services.{service}.port"


def _gateway_port_name(dependency: str) -> str:
    return f"dependencies.{dependency}"


@dataclass(frozen=True)
class Installation:
    """What every workspace of one runner has in common."""

    target: Target
    artifact: Artifact
    scratch: Path
    view: View


@dataclass(frozen=True)
class RunContext:
    """What belongs to one run."""

    recorder: Recorder
    activity: Activity
    deadline: Deadline
    answers: Answers | None
    reads_log: bool
    clock_library: Path | None = None
    """Given if the recipe has a clock."""
    stall: float = 0
    """For an order: how long a request may be silent before it counts as waiting for the other."""


class Workspace:
    """Everything that it opens is closed by `cleanup`."""

    def __init__(
        self,
        installation: Installation,
        run: RunContext,
        fresh: Mapping[str, str],
        base: Base | None,
        cleanup: ExitStack,
    ) -> None:
        target = self._target = installation.target
        self.check_alive = run.deadline.check
        self.supervisor, isolation = supervise(target, installation.scratch, installation.view)
        cleanup.enter_context(self.supervisor)
        self.path = self.supervisor.folder / "work"
        self.path.mkdir()
        if base and base.folder:
            self._stand_in_for(base.folder)
        names = [*map(port_name, [TARGET, *target.services]), *map(_gateway_port_name, [PROXY, *target.dependencies])]
        self.network = Network(
            self.supervisor, names + tap_port_names(target), base.ports if base else {}, self.check_alive
        )
        cleanup.callback(self.network.close)
        not_measured = NOT_MEASURED[isolation] + self._watch_outside(run, cleanup)
        self.gateway = Gateway(
            target,
            run.recorder,
            run.activity,
            lambda name: self.network.listen(self.network.ports[_gateway_port_name(name)]),
            self.supervisor.folder,
            run.answers,
        )
        cleanup.callback(self.gateway.close)
        for address in installation.view.hosts.values() if isolation == "network" else ():
            proxy_port = self.network.ports[_gateway_port_name(PROXY)]
            cleanup.enter_context(self.network.standing_in(address, proxy_port))
        self.databases = Databases(target, self.path, self.network)
        taps = cleanup.enter_context(ExitStack())
        # The target goes before the gateway and the taps do, so that its last call is still answered and journaled.
        cleanup.callback(self.supervisor.close)
        self._end_when_interrupted(cleanup)
        self.url = self._url_of(TARGET)
        self.values: dict[str, Any] = {
            **self.network.ports,
            **installation.artifact.values,
            **self.gateway.values,
            **self.databases.values,
            **{f"fresh.{name}": value for name, value in fresh.items()},
            **{f"services.{name}.url": self._url_of(name) for name in target.services},
            "url": self.url,
            "workspace": str(self.path),
        }
        run.recorder.add(
            WorkspaceOpened(
                url=self.url,
                path=str(self.path),
                isolation=isolation,
                not_measured=not_measured,
                dependencies=dict(self.gateway.urls),
                fresh=dict(fresh),
                captured=dict(base.session.captured) if base else {},
            ),
            run.activity.cause,
        )
        self.clock = Clock(run.clock_library, self.supervisor) if run.clock_library else None
        if self.clock and base and base.clock:
            self.clock.set(base.clock)
        self._env = (UNBUFFERED if run.reads_log else {}) | self._environment(proxied=isolation != "none")
        self.code = self._lay_files(installation.artifact, base)
        self.gateway.start(self.values, self.output_of, has_a_clock=bool(self.clock))
        self.databases.open_taps(self.gateway.tls, run.recorder, run.activity, taps)
        self._arrange_stop()

    def spawn(
        self, command: Command, *, stdin: bytes = b"", keep_stdout: bool = False, values: Mapping[str, Any] = {}
    ) -> Process:
        try:
            arguments = arguments_of(command, {**self.values, **values})
        except Unbound as error:
            raise WorkspaceError(f"The command cannot be run: {error}.") from None
        env = NO_UPDATE_CHECK.get(Path(arguments[0]).name, {}) | self._env
        if self.clock:
            self.clock.note_start(require_program(arguments[0], env.get("PATH"), self.path))
        return Process(self.supervisor, arguments, env, self.path, stdin=stdin, keep_stdout=keep_stdout)

    def output_of(self, command: Command, stdin: bytes, timeout: float) -> bytes:
        return self.spawn(command, stdin=stdin, keep_stdout=True).result(timeout, self.check_alive)

    def prepare(self, commands: Iterable[Command], who: str, done: str = "prepared") -> None:
        for command in commands:
            self.render_files()
            try:
                self.spawn(command).result(limit("run_seconds"), self.check_alive)
            except WorkspaceError as error:
                raise WorkspaceError(f"{who} could not be {done}. {error}") from None

    @property
    def rendered(self) -> dict[str, str]:
        return {self.relative(name): text for name, text in self._target.files.items()}

    def relative(self, written: str) -> str:
        """A path from the target file, as it is named from the workspace."""
        return os.path.relpath(self.path / expand(written, self.values), self.path)

    def render_files(self) -> None:
        self.write({name: expand(text, self.values).encode() for name, text in self.rendered.items()})

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            path = self.path / name
            # Rewriting a file with the same text could make a running server reload, or find it missing.
            if path.is_symlink() or not path.is_file() or path.read_bytes() != data:
                make_room(self.path, name).write_bytes(data)
                self.hand_over(name)

    def make_folder(self, name: str) -> None:
        (self.path / name).mkdir(0o700, parents=True)
        self.hand_over(name)

    def hand_over(self, name: str) -> None:
        """Give the target's user something that this process made, and the folders above it."""
        self._hand_over(self.path / part for part in (Path(name), *Path(name).parents))

    def stop_containers(self) -> None:
        if self._target.stop:
            self.spawn(self._target.stop).result(STOP_SECONDS, self.check_alive)
            self.supervisor.ask("at_end", command=None)

    def _url_of(self, service: str) -> str:
        return f"http://{HOST}:{self.network.ports[port_name(service)]}"

    def _arrange_stop(self) -> None:
        """The supervisor runs `stop`, so that containers go even if the runner is killed."""
        if self._target.stop:
            program, *arguments = arguments_of(self._target.stop, self.values)
            found = require_program(program, self._env.get("PATH"), self.path)
            command = {"arguments": [found, *arguments], "env": self._env, "cwd": str(self.path)}
            self.supervisor.ask("at_end", command=command)

    def _environment(self, *, proxied: bool) -> dict[str, str]:
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "LANG": os.environ.get("LANG") or "C.UTF-8",
            "HOME": str(self.path),
            **self.databases.env,
            **(self.clock.env if self.clock else {}),
            **{name: os.environ[name] for name in self._target.pass_env if name in os.environ},
            **(self.gateway.env if proxied else {}),
            **{name: expand(value, self.values) for name, value in self._target.env.items()},
        }

    def _lay_files(self, artifact: Artifact, base: Base | None) -> Stamps:
        artifact.lay_into(self.path)
        if base:
            thaw(base.files, self.path)
        self._hand_over(chain([self.supervisor.folder], self.supervisor.folder.rglob("*")))
        return {} if base else stamps_of(self.path)

    def _hand_over(self, paths: Iterable[Path]) -> None:
        if (user := self.supervisor.other_user) is not None:
            for path in paths:
                os.chown(path, user, user, follow_symlinks=False)

    def _stand_in_for(self, frozen_in: str) -> None:
        """Make the path that the state remembers lead here. Without namespaces, one copy at a time can have it."""
        while True:
            try:
                self.supervisor.ask("link", path=frozen_in, to=str(self.supervisor.folder))
            except FileExistsError:
                self.check_alive()
                time.sleep(RETRY_SECONDS)
            else:
                return

    def _watch_outside(self, run: RunContext, cleanup: ExitStack) -> list[str]:
        if self.supervisor.isolated:
            try:
                cleanup.callback(
                    OutsideWatch(self.supervisor, self.network.ports.values(), run.recorder, run.activity).close
                )
            except OSError:
                return [UNWATCHED]
        return []

    def _end_when_interrupted(self, cleanup: ExitStack) -> None:
        """Ending the processes frees a run that is waiting on one of them."""
        closed = threading.Event()

        def watch() -> None:
            try:
                while not closed.wait(CHECK_SECONDS):
                    self.check_alive()
            except Interrupted:
                self.supervisor.abandon()

        threading.Thread(target=watch, daemon=True).start()
        cleanup.callback(closed.set)
