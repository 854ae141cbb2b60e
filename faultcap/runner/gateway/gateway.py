"""One workspace's gateway: its addresses, and its life from before `prepare` until the target has stopped."""

import copy
import socket
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultcap.runner.gateway.answers import Answers
from faultcap.runner.gateway.connections import PROXY, Connections
from faultcap.runner.gateway.delivery import Delivery
from faultcap.runner.gateway.matching import unstable_call
from faultcap.runner.gateway.modes import Modes, RunCommand
from faultcap.runner.recorder import Activity, Recorder
from faultcap.runner.sandbox.listeners import Listeners
from faultcap.spec.journal import FixtureCreated, GapFound
from faultcap.spec.recipe import Fault
from faultcap.spec.target import Target

if TYPE_CHECKING:
    import ssl

PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
TRUST_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE")
CLOSE_WITHIN = 10


class Gateway:
    """`listen` gives a listening socket in the workspace's network: one per dependency, and "" for the proxy."""

    def __init__(
        self,
        target: Target,
        recorder: Recorder,
        activity: Activity,
        listen: Callable[[str], socket.socket],
        folder: Path,
        answers: Answers | None = None,
    ) -> None:
        self._target = target
        self._recorder = recorder
        self._activity = activity
        self._answers = answers or Answers()
        self._ca_file = folder / "ca.pem"
        self._hosts = [host for dependency in target.dependencies.values() for host in dependency.hosts]
        if any(database.has_server for database in target.databases.values()):
            self._hosts += ["127.0.0.1", "localhost"]  # The taps have the same certificate.
        self.tls: ssl.SSLContext | None = None
        sockets = {name: listen(name) for name in (*target.dependencies, PROXY)}
        self._ports: dict[str, int] = {name: listener.getsockname()[1] for name, listener in sockets.items()}
        self._listeners = Listeners(sockets, lambda name, connection: self._connections.serve(name, connection))
        self._started = self._closed = False
        self.urls = {name: f"http://127.0.0.1:{self._ports[name]}" for name in target.dependencies}

    @property
    def values(self) -> dict[str, str]:
        """The placeholders that the gateway defines."""
        own = {"ca_file": str(self._ca_file), "report_dsn": f"http://faultcap@127.0.0.1:{self._ports[PROXY]}/1"}
        return {f"dependencies.{name}": url for name, url in self.urls.items()} | own

    @property
    def env(self) -> dict[str, str]:
        """The variables that lead a program's outbound calls here, and have it trust the workspace's authority."""
        env = dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{self._ports[PROXY]}")
        env["NO_PROXY"] = "127.0.0.1,localhost,::1"
        env |= {name.lower(): value for name, value in env.items()}
        trust = dict.fromkeys(TRUST_VARIABLES, str(self._ca_file)) if self._hosts else {}
        return env | trust | {"NODE_USE_ENV_PROXY": "1"}

    def start(self, values: Mapping[str, Any], run_command: RunCommand, *, has_a_clock: bool = False) -> None:
        """`values` are the target's placeholders, for `respond`; `run_command` runs a simulator."""
        if self._hosts:
            from faultcap.runner.gateway.authority import certify

            self.tls = certify(self._hosts, self._ca_file, at_any_time=has_a_clock)
        # A run that first makes its base has two workspaces, and one journal.
        if not any(isinstance(event, FixtureCreated) for event in self._recorder.events):
            for created in self._answers.created:
                self._recorder.add(copy.copy(created), self._activity.cause)
        self._modes = Modes(self._target, self._recorder, self._answers, values, run_command)
        self._delivery = Delivery(self._target, self._recorder, self._activity, self._modes)
        self._connections = Connections(self._target, self._delivery, self._ports, self.tls)
        self._started = True
        self._listeners.open()

    def arm(self, faults: Sequence[Fault]) -> None:
        self._delivery.arm(faults)

    def quiet_for(self) -> float | None:
        return self._connections.quiet_for() if self._target.dependencies else None

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if not self._started:
            self._listeners.close(0)
            return
        self._delivery.closing.set()
        if not self._listeners.close(CLOSE_WITHIN):
            reason = "A call to a dependency was still unanswered when the run ended."
            self._delivery.unmeasured(reason)
        self._modes.close()
        if unstable := unstable_call(self._answers.answered, self._recorder.events):
            self._recorder.add(GapFound(outcome="capture_incomplete", reason=unstable), self._activity.cause)
        self._connections.report_distrust()
        self._delivery.report_missed_faults()
