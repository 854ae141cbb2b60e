"""Choosing how far a workspace is cut off, and saying what that leaves open."""

import os
import sys
from pathlib import Path

from faultcap.runner.sandbox.folders import new_workspace_folder
from faultcap.runner.sandbox.supervisor.client import Supervisor, View
from faultcap.spec.result import Isolation
from faultcap.spec.target import Target

SWITCH = "FAULTCAP_NAMESPACES"
STORE_IS_READABLE = "Nothing kept the target from reading the store's files."
NOT_MEASURED: dict[Isolation, list[str]] = {
    "network": [],
    "proxy": [
        "Outside effects: a connection that ignored the proxy variables was neither stopped nor seen.",
        STORE_IS_READABLE,
    ],
    "none": [
        "Outside effects: the target had no isolation, so only its calls to the gateway were seen.",
        STORE_IS_READABLE,
    ],
}
UNWATCHED = "Outside effects: direct connections were stopped, but this kernel did not let them be seen."


class NotIsolated(Exception):
    """Namespaces cannot be had. The message says why."""


class IsolationRequired(Exception):
    """The target says `isolation: required`, and that cannot be met."""


def isolated_supervisor(scratch: Path, view: View) -> Supervisor:
    if os.environ.get(SWITCH) == "off":
        raise NotIsolated(f"{SWITCH} is off")
    if sys.platform != "linux":
        raise NotIsolated("only Linux has namespaces")
    try:
        return Supervisor(new_workspace_folder(scratch), view)
    except OSError as error:
        raise NotIsolated(f"this host does not allow namespaces ({error.strerror or error})") from None


def supervise(target: Target, scratch: Path, view: View) -> tuple[Supervisor, Isolation]:
    if target.stop:
        reason = "a target with a `stop` command runs in containers"
    else:
        try:
            return isolated_supervisor(scratch, view), "network"
        except NotIsolated as error:
            reason = str(error)
    if target.isolation == "required":
        raise IsolationRequired(f"The target requires isolation, but {reason}. See `faultcap doctor`.")
    return Supervisor(new_workspace_folder(scratch), leave_root=not target.stop), "none" if target.stop else "proxy"
