"""When a run must give up."""

import threading
import time

from faultcap.limits import limit, setting


class Interrupted(Exception):
    """The run was cancelled or is out of time."""


class Patience:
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
