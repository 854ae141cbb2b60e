"""The long-lived processes of one workspace: the target, its services and its databases."""

import signal
import time

import msgspec

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox.processes import Log, Process
from faultcap.runner.workspace.readiness import Readiness
from faultcap.runner.workspace.workspace import RunContext, Workspace, port_name
from faultcap.spec.journal import TARGET, ProcessExited, ProcessStarted
from faultcap.spec.placeholders import expand, names_in
from faultcap.spec.target import Service, Target

KILL_SECONDS = 5


class Services:
    def __init__(self, target: Target, workspace: Workspace, run: RunContext) -> None:
        self._target = target
        self._workspace = workspace
        self._recorder = run.recorder
        self._activity = run.activity
        self._servers = workspace.databases.servers
        self._declared = {
            **{name: server.service() for name, server in self._servers.items()},
            **target.services,
            TARGET: Service(start=target.start, ready=target.ready, late=True),
        }
        self._running: dict[str, Process] = {}
        self._logs: dict[str, Log] = {}

    def create(self) -> None:
        """Once for a base: make and start the databases, then the early services."""
        for name in self._names(late=False):
            if name in self._servers:
                self._workspace.make_folder(self._servers[name].folder)
            self._workspace.prepare(self._declared[name].prepare, self._who(name))
            self._start(name, is_new=True)

    def migrate(self) -> None:
        self.start(late=False)
        for name, database in self._target.databases.items():
            self._workspace.prepare(database.migrate, f"The database {name}", "migrated")

    def prepare(self) -> None:
        """Once for a base: the target's `prepare`, then that of each late service."""
        self._workspace.prepare(self._target.prepare, self._who(TARGET))
        for name in self._names(late=True):
            self._workspace.prepare(self._declared[name].prepare, self._who(name))

    def start(self, *, late: bool = True) -> None:
        for name in (*self._names(late=False), *(self._names(late=True) if late else ())):
            if name not in self._logs:
                self._start(name)

    def is_running(self, name: str) -> bool:
        self.collect()
        return name in self._running

    def restart(self) -> None:
        """Start the target and the late services afresh, whether or not they are running."""
        self._stop(self._names(late=True), 0)
        for name in self._names(late=True):
            self._logs.pop(name, None)
        self.start()

    def crash(self, name: str) -> None:
        if self._target.stop:
            raise WorkspaceError("A target with a `stop` command runs in containers, which Faultcap cannot kill.")
        self.collect()
        process = self._running.pop(name, None)
        if process is None:
            raise WorkspaceError(f"{self._who(name)} had already ended.")
        process.kill()
        if not process.wait_until_gone(KILL_SECONDS):
            raise WorkspaceError(f"{self._who(name)} left a detached process that the kill did not reach.")
        self._logs[name].collect(self._activity.cause, flush=True)
        self._start(name)

    def collect(self, *, flush: bool = False) -> None:
        for name, log in self._logs.items():
            code = self._running[name].code if name in self._running else None
            log.collect(self._activity.cause, flush=flush or code is not None)
            if code is not None:
                del self._running[name]
                if code or not self._target.stop:
                    self._recorder.add(ProcessExited(service=name, code=code), self._activity.cause)

    def stop_cleanly(self, grace: float) -> None:
        """In the reverse of the order they started in, so that a database outlasts its users."""
        self.collect()
        self._workspace.stop_containers()
        self._stop(self._names(late=True), grace)
        self._workspace.databases.disconnect()
        for name in reversed(self._names(late=False)):
            self._stop([name], grace)

    def stop_callers(self, grace: float) -> None:
        """Let the target and its workers make their last calls. The state is thrown away, so the rest need not wait."""
        self.collect()
        self._stop(self._names(late=True), grace)

    def kill_target(self) -> None:
        """A target that was dying as it gave its last answer has a code of its own, which only this shows.

        Without namespaces a kill could leave its helpers behind, so there the supervisor asks it to stop instead.
        """
        if self._workspace.supervisor.isolated and (process := self._running.pop(TARGET, None)):
            process.kill()
            code = process.wait_for_code(KILL_SECONDS)
            if code is not None and code != -signal.SIGKILL:
                self._recorder.add(ProcessExited(service=TARGET, code=code), self._activity.cause)

    def close(self) -> None:
        """Call it once every process has gone."""
        self._running.clear()
        self.collect(flush=True)

    def _names(self, *, late: bool) -> list[str]:
        return [name for name, service in self._declared.items() if service.late == late]

    def _start(self, name: str, *, is_new: bool = False) -> None:
        workspace, service = self._workspace, self._declared[name]
        workspace.render_files()
        process = workspace.spawn(service.start)
        self._recorder.add(ProcessStarted(service=name), self._activity.cause)
        self._logs[name] = Log(name, process, self._recorder)
        ready = msgspec.structs.replace(
            service.ready,
            path=service.ready.path and expand(service.ready.path, workspace.values),
            log=service.ready.log and expand(service.ready.log, workspace.values),
        )
        listens = name == TARGET or {port_name(name), f"services.{name}.url"} & names_in(self._target)
        port = workspace.network.ports[port_name(name)] if listens else None
        Readiness(ready, process, workspace.network, port, workspace.path).wait(
            self._who(name), workspace.check_alive, may_detach=bool(self._target.stop)
        )
        self._running[name] = process
        if server := self._servers.get(name):
            server.close()
            if is_new:
                server.create()
            server.started()

    def _stop(self, names: list[str], grace: float) -> None:
        stopping = [self._running.pop(name) for name in names if name in self._running]
        for process in stopping:
            process.terminate()
        deadline = time.monotonic() + grace
        for process in stopping:
            if not process.wait_until_gone(deadline - time.monotonic()):
                process.kill()
                process.wait_until_gone(KILL_SECONDS)

    def _who(self, name: str) -> str:
        return "The target" if name == TARGET else f"The {'database' if name in self._servers else 'service'} {name}"
