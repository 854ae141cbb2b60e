"""A workspace with its processes, as the stage that a scenario is played on."""

import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from faultcap.runner import probes
from faultcap.runner.bases import Base
from faultcap.runner.services import Services
from faultcap.runner.stage import StageError
from faultcap.runner.workspace import Attempt, Site, Workspace, port_name
from faultcap.spec.common import seconds
from faultcap.spec.journal import TARGET, ToolCase
from faultcap.spec.placeholders import expand
from faultcap.spec.recipe import Fault


class WorkspaceStage:
    def __init__(self, site: Site, workspace: Workspace, services: Services) -> None:
        self._target = site.target
        self.workspace = workspace
        self.services = services
        self.url = workspace.url
        self.target_values = workspace.values
        self.values = {
            name: value
            for name, value in workspace.values.items()
            if name == "url"
            or name.startswith("fresh.")
            or name in map("dependencies.{}".format, site.target.dependencies)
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
            raise StageError(f"{probe.sqlite} is a link that leads out of the workspace.")
        return probes.read_sqlite(written.resolve(), query, timeout)

    def run_seed(self, name: str, principal: str | None) -> dict[str, Any]:
        seed = self._target.seeds[name]
        process = self.workspace.spawn(seed.command or [], keep_stdout=True, values={"principal": principal or ""})
        output = process.result(seconds(seed.timeout), self.check_alive)
        return probes.printed_json(output, dict[str, dict[str, Any]], '{"captures": {…}, "cookies": {…}}')

    def run_tool(self, name: str) -> list[ToolCase]:
        from faultcap.runner.tools import run_tool  # The report readers are slow to import.

        tool, workspace = self._target.tools[name], self.workspace
        report = workspace.relative(tool.report)
        if report.startswith(".."):
            raise StageError(f"The report {tool.report} lies outside the workspace. Have the tool write it inside.")
        return run_tool(
            lambda: workspace.spawn(tool.command), workspace.path, report, seconds(tool.timeout), self.check_alive
        )

    def crash(self, service: str | None) -> None:
        self.services.crash(service or TARGET)

    def collect(self) -> None:
        self.check_alive()
        self.services.collect()

    def arm(self, faults: Sequence[Fault]) -> None:
        self.workspace.gateway.arm(faults)

    def quiet_for(self) -> float | None:
        return self.workspace.gateway.quiet_for()

    def check_alive(self) -> None:
        self.workspace.check_alive()


@contextmanager
def open_stage(site: Site, attempt: Attempt, fresh: Mapping[str, str], base: Base | None) -> Iterator[WorkspaceStage]:
    with ExitStack() as last, ExitStack() as cleanup:
        workspace = Workspace(site, attempt, fresh, base, cleanup)
        services = Services(site.target, workspace, attempt.recorder)
        last.callback(services.close)
        try:
            yield WorkspaceStage(site, workspace, services)
        except (StageError, OSError):
            workspace.check_alive()  # An interruption ends the processes, and so may be the real cause.
            raise
