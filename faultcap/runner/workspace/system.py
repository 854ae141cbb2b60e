"""The system under test, as a scenario sees it: a workspace with its processes. Its methods raise WorkspaceError."""

import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import Any

import msgspec

from faultcap import seam
from faultcap.runner.databases.sqlite import inside, read_sqlite
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.state.bases import Base
from faultcap.runner.workspace.services import Services
from faultcap.runner.workspace.workspace import Installation, RunContext, Workspace, port_name
from faultcap.spec.common import seconds
from faultcap.spec.dataset import Dataset
from faultcap.spec.decimals import in_arguments
from faultcap.spec.journal import TARGET, ToolCase
from faultcap.spec.placeholders import expand
from faultcap.spec.recipe import Fault, Recipe


class System:
    def __init__(self, installation: Installation, workspace: Workspace, services: Services) -> None:
        self._target = installation.target
        self.workspace = workspace
        self.services = services
        self.url = workspace.url
        self.databases = workspace.databases
        self.taps = workspace.databases.taps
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

    def start_clock(self, recipe: Recipe) -> None:
        if self.workspace.clock:
            self.workspace.clock.set(recipe.starts_at or datetime.now(UTC))

    def now(self) -> datetime:
        """As the target sees it."""
        return self.workspace.clock.now() if self.workspace.clock else seam.now()

    def why_clock_is_unmeasured(self) -> str | None:
        if self._target.stop:
            return "a target with a `stop` command runs in containers, which do not follow the recipe's clock"
        if self.workspace.clock and (strays := self.workspace.clock.strays()):
            return f"the process {', '.join(strays)} does not follow the recipe's clock"
        return None

    def load(self, data: Mapping[str, Dataset]) -> None:
        for name, dataset in data.items():
            if dataset.files:
                raise WorkspaceError(f"The data of {name} is in files beside its recipe, which were not read.")
            engine = self.databases.engines[name]
            engine.load(dataset)
            if engine.database.path:
                self.workspace.hand_over(engine.database.path)

    def read_probe(self, name: str) -> list[Any]:
        probe, workspace = self._target.probes[name], self.workspace
        timeout = seconds(probe.timeout)
        if probe.command:
            return _printed_json(
                workspace.output_of(probe.command, b"", timeout), list[Any], "a JSON array", in_arguments
            )
        query = expand(probe.query, workspace.values)
        if probe.database:
            return workspace.databases.engines[probe.database].query(query, timeout)
        if probe.postgres:
            from faultcap.runner.databases.postgres import read_postgres

            return read_postgres(expand(probe.postgres, workspace.values), query, timeout, workspace.network)
        return read_sqlite(inside(workspace.path, workspace.relative(probe.sqlite or "")), query, timeout)

    def run_seed(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        seed = self._target.seeds[name]
        process = self.workspace.spawn(seed.command or [], keep_stdout=True, values=values)
        output = process.result(seconds(seed.timeout), self.check_alive)
        return _printed_json(output, dict[str, dict[str, Any]], '{"captures": {…}, "cookies": {…}, "headers": {…}}')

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
        self.databases.arm(faults)

    def quiet_for(self) -> float | None:
        """Seconds since the last call or write: 0 while one is open, None with no dependency and no tap."""
        spells = [self.workspace.gateway.quiet_for(), *(tap.quiet_for() for tap in self.taps)]
        return min((spell for spell in spells if spell is not None), default=None)

    def check_alive(self) -> None:
        self.workspace.check_alive()


def _printed_json(output: bytes, shape: Any, described: str, number: Callable[[str], Any] = float) -> Any:
    try:
        return msgspec.json.Decoder(shape, float_hook=number).decode(output)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise WorkspaceError(f"The command must print {described} and nothing else: {error}.") from None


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
