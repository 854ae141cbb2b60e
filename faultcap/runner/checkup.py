"""What this machine can and cannot do, found by trying."""

import importlib.util
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from faultcap.errors import Refusal
from faultcap.limits import MIB
from faultcap.runner.databases.engine import Server
from faultcap.runner.databases.engines import engine_for
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.sandbox import folders
from faultcap.runner.sandbox.clock import clock_library
from faultcap.runner.sandbox.isolation import NOT_MEASURED, UNWATCHED, NotIsolated, isolated_supervisor
from faultcap.runner.sandbox.programs import find_program, how_to_get
from faultcap.runner.sandbox.supervisor.client import View
from faultcap.runner.state.source import read_source
from faultcap.spec.placeholders import expand, names_in
from faultcap.spec.target import Target, TargetFile

LOW_SPACE_BYTES = 1024 * MIB
USEFUL_PROGRAMS = {
    "git": "a git ref as a build",
    "postgres": "a target with PostgreSQL",
    "mysqld": "a target with MySQL or MariaDB",
    "redis-server": "a target with Redis",
    "npm": "a target in Node",
}


class Check(msgspec.Struct, frozen=True):
    name: str
    state: Literal["ok", "limited", "broken"]
    """Runs work on a machine that is limited, and fail on one that is broken."""
    detail: str


def check_machine(file: TargetFile | None = None) -> list[Check]:
    target = file.target if file else None
    scratch = _folder("scratch", folders.default_scratch, "TMPDIR")
    checks = [scratch, _folder("cache", folders.default_cache, "FAULTCAP_CACHE")]
    if scratch.state != "broken":
        checks.append(_isolation(target))
    if file:
        programs = (_program(name, "broken", "The target needs it.") for name in _programs_of(file))
        return [*checks, _clock(), *_databases(file.target), *programs, *_sources(file)]
    optional = (_program(name, "limited", f"Only {use} needs it.") for name, use in USEFUL_PROGRAMS.items())
    return [*checks, _venv(), _clock(), *optional]


def _folder(name: str, where: Callable[[], Path], setting: str) -> Check:
    try:
        folder = folders.private_folder(where())
        tempfile.TemporaryFile(dir=folder).close()
    except (Refusal, OSError) as error:
        return Check(name, "broken", f"{str(error).rstrip('.')}. Set {setting} to a folder that you can write to.")
    free = shutil.disk_usage(folder).free
    return Check(name, "ok" if free > LOW_SPACE_BYTES else "limited", f"{folder}, with {free // MIB:,} MiB free.")


def _isolation(target: Target | None) -> Check:
    lacking: Literal["limited", "broken"] = "broken" if target and target.isolation == "required" else "limited"
    if target and target.stop:
        return Check("isolation", lacking, " ".join(["none: the target runs in containers.", *NOT_MEASURED["none"]]))
    try:
        with isolated_supervisor(folders.default_scratch().resolve(), View()) as supervisor:
            supervisor.sockets(socket.AF_PACKET, socket.SOCK_DGRAM, 1)[0].close()
    except NotIsolated as error:
        detail = [f"proxy: {error}.", *NOT_MEASURED["proxy"], "See docs/isolation.md."]
        return Check("isolation", lacking, " ".join(detail))
    except OSError:
        return Check("isolation", "limited", f"network. {UNWATCHED}")
    return Check("isolation", "ok", "network: a target reaches only the gateway, and cannot read the store.")


def _clock() -> Check:
    try:
        clock_library(folders.default_cache())
    except (WorkspaceError, Refusal) as error:
        return Check("clock", "limited", str(error))
    return Check("clock", "ok", "A recipe can set the time.")


def _venv() -> Check:
    if importlib.util.find_spec("ensurepip"):
        return Check("venv", "ok", "Python targets can be installed.")
    return Check("venv", "limited", "This Python cannot make a venv. On Debian and Ubuntu: `apt install python3-venv`.")


def _program(name: str, lacking: Literal["limited", "broken"], need: str) -> Check:
    found = find_program(name)
    if found:
        return Check(Path(name).name, "ok", found)
    if "/" in name:
        return Check(Path(name).name, lacking, f"{name} is missing or not executable. {need}")
    return Check(name, lacking, f"Not found. {need} {how_to_get(name)}")


def _databases(target: Target) -> Iterator[Check]:
    for name, database in target.databases.items():
        if issubclass(kind := engine_for(database.engine), Server):
            try:
                yield Check(f"database {name}", "ok", kind.program())
            except WorkspaceError as error:
                yield Check(f"database {name}", "broken", str(error))


def _sources(file: TargetFile) -> Iterator[Check]:
    for name, build in file.target.builds.items():
        if source := build.source or file.target.source:
            try:
                files = read_source(
                    source, file.directory.resolve(), [folders.store_home(), folders.default_cache().resolve()]
                )
            except WorkspaceError as error:
                yield Check(f"build {name}", "broken", str(error))
            else:
                yield Check(f"build {name}", "ok", f"Files in its source: {len(files):,}.")


def _programs_of(file: TargetFile) -> Iterator[str]:
    """Those that must be there already. One named by a path may come from `install` or the source."""
    target = file.target
    commands = [
        *target.install,
        *(command for service in target.services.values() for command in (*service.prepare, service.start)),
        *(command for database in target.databases.values() for command in database.migrate),
        *target.prepare,
        target.start,
        target.stop,
        *(each.command for group in (target.probes, target.seeds, target.tools) for each in group.values()),
        *(each.simulator.command for each in target.dependencies.values() if each.simulator),
    ]
    folder = {"target_dir": str(file.directory.resolve())}
    builds = [folder | {f"vars.{key}": value for key, value in each.vars.items()} for each in target.builds.values()]
    names = dict.fromkeys(
        expand(command[0], values)
        for command in commands
        for values in builds
        if command and names_in(command[0]) <= values.keys()
    )
    yield from (name for name in names if "/" not in name and "PATH" not in target.env)
    yield from (name for name in names if name.startswith("/") and not target.install)
