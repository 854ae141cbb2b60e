"""One workspace's databases: their addresses, their taps, and what the steps changed in them."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultcap.runner.databases.changes import Snapshot
from faultcap.runner.databases.engine import PASSWORD, USER, Server
from faultcap.runner.databases.engines import engine_for
from faultcap.runner.recorder import Activity, Recorder
from faultcap.runner.sandbox.network import HOST, Network
from faultcap.spec.journal import ChangesRead
from faultcap.spec.recipe import Fault
from faultcap.spec.target import Target

if TYPE_CHECKING:
    import ssl

    from faultcap.runner.tap.tap import Tap


def tap_port_names(target: Target) -> list[str]:
    return [f"databases.{name}.port" for name, database in target.databases.items() if database.has_server]


class Databases:
    def __init__(self, target: Target, folder: Path, network: Network) -> None:
        self._network = network
        self.engines = {name: engine_for(each.engine)(name, each, folder) for name, each in target.databases.items()}
        self.servers = {name: engine for name, engine in self.engines.items() if isinstance(engine, Server)}
        self.taps: list[Tap] = []
        self._before: dict[str, Snapshot] = {}
        self.values: dict[str, Any] = {}
        for name, engine in self.engines.items():
            if isinstance(engine, Server):
                port = network.ports[f"databases.{name}.port"]
                url = f"{engine.scheme}://{USER}:{PASSWORD}@{HOST}:{port}/{name}"
                parts = {"url": url, "host": HOST, "user": USER, "password": PASSWORD, "name": name}
            else:
                path = str(folder / (engine.database.path or ""))
                parts = {"url": f"sqlite:///{path}", "name": path, "path": path}
            self.values |= {f"databases.{name}.{part}": value for part, value in parts.items()}
        # libpq tries TLS unless it is told not to, and would pay for it on each connection. A setting of its own wins.
        self.env = {"PGSSLMODE": "disable"} if self.servers else {}

    def open_taps(
        self, tls: "ssl.SSLContext | None", recorder: Recorder, activity: Activity, cleanup: ExitStack
    ) -> None:
        cleanup.callback(self.disconnect)
        for name, server in self.servers.items():
            from faultcap.runner.tap.tap import Tap  # sqlglot is slow to import.

            listener = self._network.listen(self._network.ports[f"databases.{name}.port"])
            self.taps.append(Tap(server, listener, tls, recorder, activity))
            cleanup.callback(self.taps[-1].close)

    def arm(self, faults: Sequence[Fault]) -> None:
        self._before = {name: Snapshot(engine) for name, engine in self.engines.items()}
        for tap in self.taps:
            tap.arm(faults)

    def changes(self, name: str) -> ChangesRead:
        if name not in self._before:
            return ChangesRead(database=name, error="changes are counted from the first step, not in the set-up")
        return self._before[name].changes()

    def disconnect(self) -> None:
        for engine in self.engines.values():
            engine.close()
