"""What a scenario needs from the workspace that it is played in."""

import socket
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import msgspec

from faultcap.spec.journal import ToolCase
from faultcap.spec.recipe import Fault


class StageError(Exception):
    """The workspace could not do what was asked. The message says why, and goes into the journal."""


class Session(msgspec.Struct):
    """What the set-up leaves behind besides files. It is frozen with a base."""

    captured: dict[str, Any] = {}
    cookies: dict[str, list[dict[str, Any]]] = {}
    """By principal, with "" for steps that name none."""


class Stage(Protocol):
    @property
    def url(self) -> str:
        """The target's origin, such as http://127.0.0.1:8000."""

    @property
    def values(self) -> Mapping[str, str]:
        """The placeholders that a recipe may use: `url`, `fresh.NAME` and `dependencies.NAME`."""

    @property
    def target_values(self) -> Mapping[str, Any]:
        """The placeholders that the target may use."""

    def connect(self, timeout: float) -> socket.socket:
        """A new connection to the target. Raises OSError."""

    def read_probe(self, name: str) -> list[Any]:
        """The rows of a `sqlite`, `postgres` or `command` probe. Raises StageError."""

    def run_seed(self, name: str, principal: str | None) -> dict[str, Any]:
        """What a seed's command printed: `captures` and `cookies`. Raises StageError."""

    def run_tool(self, name: str) -> list[ToolCase]:
        """Run a tool and read its report. Raises StageError if that is missing, stale or unreadable."""

    def crash(self, service: str | None) -> None:
        """SIGKILL the target or a service, start it again and wait until it is ready. Raises StageError."""

    def collect(self) -> None:
        """Journal new log output, and any process that has ended by itself. Cheap: called after every step."""

    def arm(self, faults: Sequence[Fault]) -> None:
        """The set-up has settled: count calls from 1 again, and place those of `faults` that are at a dependency."""

    def quiet_for(self) -> float | None:
        """Seconds since the gateway last did anything: 0 while a call is open, None if there are no dependencies."""

    def check_alive(self) -> None:
        """Raises if the run was cancelled or is out of time. The scenario calls it between steps and while waiting."""
