"""Why a run stops short."""

import threading
import time

from faultcap.limits import limit, setting


class WorkspaceError(Exception):
    """The workspace could not do what was asked. The message says why, and goes into the journal."""


class Interrupted(Exception):
    """The run was cancelled or is out of time."""


class Deadline:
    def __init__(self, limit_name: str, cancel: threading.Event | None) -> None:
        self._limit_name = limit_name
        self._deadline = time.monotonic() + limit(limit_name)
        self._cancel = cancel

    def check(self) -> None:
        if self._cancel and self._cancel.is_set():
            raise Interrupted("The run was cancelled.")
        if time.monotonic() > self._deadline:
            raise Interrupted(
                f"The run was stopped at its limit of {limit(self._limit_name)} s. "
                f"If it needs longer, raise {setting(self._limit_name)}."
            )
