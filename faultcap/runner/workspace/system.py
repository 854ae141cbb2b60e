"""The system under test, as a scenario sees it: a workspace with its processes. Its methods raise WorkspaceError."""

import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.state.bases import Base
from faultcap.runner.workspace import probes
from faultcap.runner.workspace.services import Services
from faultcap.runner.workspace.workspace import Installation, RunContext, Workspace, port_name
from faultcap.spec.common import seconds
from faultcap.spec.journal import TARGET, ToolCase
from faultcap.spec.placeholders import expand
from faultcap.spec.recipe import Fault


class System:
    def __init__(self, installation: Installation, workspace: Workspace, services: Services) -> None:
        self._target = installation.target
        self.workspace = workspace
        self.services = services
        self.url = workspace.url
        self.target_values = workspace.values
        # A recipe is not trusted with the target's other placeholders.
        self.values = {
            name: value
            for name, value in workspace.values.items()
            if name == "url"
            or name.startswith("fresh.")
            or name in map("dependencies.{}".format, installation.target.dependencies)
        }

    def connect(self, timeout: float) -> socket.socket:
        return self.workspace.network.connect(self.workspace.network.ports[port_name(TARGET)], timeout)

    def read_probe(self, name: str) -> list[Any]:
        probe, workspace = self._target.probes[name], self.workspace
        timeout = seconds(probe.timeout)
        if probe.command:
            return probes.printed_json(workspace.output_of(probe.command, b"", timeout), list[Any], "a JSON array")
        query = expand(probe.query, workspace.values)
        if probe.postgres:
            address = expand(probe.postgres, workspace.values)
            return probes.read_postgres(address, query, timeout, workspace.network)
        written = workspace.path / workspace.relative(probe.sqlite or "")
        if written.is_symlink() and not written.resolve().is_relative_to(workspace.path):
            raise WorkspaceError(f"{probe.sqlite} is a link that leads out of the workspace.")
        return probes.read_sqlite(written.resolve(), query, timeout)

    def run_seed(self, name: str, principal: str | None) -> dict[str, Any]:
        seed = self._target.seeds[name]
        process = self.workspace.spawn(seed.command or [], keep_stdout=True, values={"principal": principal or ""})
        output = process.result(seconds(seed.timeout), self.check_alive)
        return probes.printed_json(output, dict[str, dict[str, Any]], '{"captures": {…}, "cookies": {…}}')

    def run_tool(self, name: str) -> list[ToolCase]:
        from faultcap.runner.workspace.tools import run_tool  # The report readers are slow to import.

        tool, workspace = self._target.tools[name], self.workspace
        report = workspace.relative(tool.report)
        if report.startswith(".."):
            raise WorkspaceError(f"The report {tool.report} lies outside the workspace. Have the tool write it inside.")
        return run_tool(
            lambda: workspace.spawn(tool.command), workspace.path, report, seconds(tool.timeout), self.check_alive
        )

    def crash(self, service: str | None) -> None:
        self.services.crash(service or TARGET)

    def collect(self) -> None:
        """Journal new log output, and any process that has ended by itself."""
        self.check_alive()
        self.services.collect()

    def arm(self, faults: Sequence[Fault]) -> None:
        """The set-up has settled: count calls from 1 again, and place the faults that are not at a step."""
        self.workspace.gateway.arm(faults)

    def quiet_for(self) -> float | None:
        """Seconds since the gateway last did anything: 0 while a call is open, None if there are no dependencies."""
        return self.workspace.gateway.quiet_for()

    def check_alive(self) -> None:
        self.workspace.check_alive()


@contextmanager
def open_system(
    installation: Installation, run: RunContext, fresh: Mapping[str, str], base: Base | None
) -> Iterator[System]:
    with ExitStack() as last, ExitStack() as cleanup:
        workspace = Workspace(installation, run, fresh, base, cleanup)
        services = Services(installation.target, workspace, run)
        last.callback(services.close)
        try:
            yield System(installation, workspace, services)
        except (WorkspaceError, OSError):
            workspace.check_alive()  # An interruption ends the processes, and so may be the real cause.
            raise
