"""What a target must satisfy beyond its shape."""

import re
from pathlib import PurePosixPath

import msgspec

from faultcap.spec import placeholders
from faultcap.spec.cel import expressions
from faultcap.spec.files.shapes import suggest
from faultcap.spec.journal import TARGET
from faultcap.spec.problem import Location, Problem
from faultcap.spec.rules.checks import (
    Problems,
    check_base64,
    check_call_pattern,
    check_cel,
    check_final_status,
    check_headers,
    check_jsonpath,
    check_known,
    check_one_of,
    check_path,
)
from faultcap.spec.rules.recipes import StepRules
from faultcap.spec.rules.seeds import arguments_in, check_seed_command
from faultcap.spec.target import Dependency, Probe, Respond, Target

_AT_INSTALL = ("python", "target_dir", "build_dir")
_IN_WORKSPACE = ("port", "url", "workspace", "ca_file", "report_dsn")


def check_target(target: Target) -> Problems:
    yield from _placeholders(target)
    for name in target.files:
        if not _is_inside(name):
            yield Problem(("files", name), "files are written inside the workspace. Use a relative path without '..'.")
    if target.ready.path:
        yield from check_path(target.ready.path, ("ready", "path"))
    if TARGET in target.services:
        yield Problem(("services", TARGET), f"{TARGET!r} names the target's own process. Rename this service.")
    if target.services and target.idle is None and target.settle is None:
        yield Problem(
            ("services",),
            "a target with services needs `idle` (CEL that is true when no work is queued, scheduled or running) or "
            "`settle` (a time to wait). Without one, a run could end before its background work and pass.",
        )
    yield from check_cel(target.idle, ("idle",))
    for root, probe_name in expressions.reads(target.idle or ""):
        if root == "state":
            yield from check_known(probe_name, target.probes, "probe", ("idle",))
    for name, probe in target.probes.items():
        yield from _probe(probe, ("probes", name))
        yield from check_known(probe.database, target.databases, "database", ("probes", name, "database"))
    for name, database in target.databases.items():
        if name in (TARGET, *target.services):
            yield Problem(("databases", name), "the target's own process or a service has this name. Rename it.")
        if database.has_server == (database.path is not None):
            yield Problem(("databases", name), "a sqlite database needs a path, and the other engines take none.")
        if database.path is not None and not _is_inside(database.path):
            yield Problem(("databases", name, "path"), "it lies in the workspace. Use a relative path without '..'.")
    for name, dependency in target.dependencies.items():
        yield from _dependency(dependency, ("dependencies", name))
    for name, seed in target.seeds.items():
        if bool(seed.command) == bool(seed.steps):
            yield Problem(("seeds", name), "a seed needs exactly one of: command, steps.")
        for index, step in enumerate(seed.steps):
            if step.kind not in ("request", "retry_of", "until") or step.principal:
                yield Problem(
                    ("seeds", name, "steps", index), "a seed's steps only send requests or wait, with no `as`."
                )
        yield from check_seed_command(seed, ("seeds", name, "command"))
        rules = StepRules(target, principals=(), captured=[f"args.{each}" for each in arguments_in(seed)])
        rules.any_capture = True
        yield from rules.steps(seed.steps, ("seeds", name, "steps"))


def _is_inside(path: str) -> bool:
    return bool(path.strip("./")) and not PurePosixPath(path).is_absolute() and ".." not in PurePosixPath(path).parts


def _placeholders(target: Target) -> Problems:
    variables = {name for build in target.builds.values() for name in build.vars}
    at_install = {*_AT_INSTALL, *(f"vars.{name}" for name in variables)}
    anywhere = {
        *at_install,
        *_IN_WORKSPACE,
        *(f"dependencies.{name}" for name in target.dependencies),
        *(f"databases.{name}.{part}" for name, database in target.databases.items() for part in database.parts),
        *(f"services.{name}.{part}" for name in target.services for part in ("port", "url")),
    }
    for at, name in placeholders.located(msgspec.structs.replace(target, idle=None)):
        if at[0] == "builds" or (at[0] == "seeds" and at[2] == "steps"):
            continue
        if at[0] == "dependencies" and name.startswith("path.") and at[2] == "routes":
            route = target.dependencies[str(at[1])].routes[int(at[3])]
            yield from check_known(name.removeprefix("path."), re.findall(r"\{(\w+)\}", route.path), "{part}", at)
            continue
        if at[0] == "install":
            known = at_install
        elif re.fullmatch(r"fresh\.[\w-]+", name) or (at[0] == "seeds" and re.fullmatch(r"args\.[\w-]+", name)):
            continue
        else:
            known = anywhere | {"dependencies": {"occurrence"}, "seeds": {"principal"}}.get(str(at[0]), set())
        if name not in known:
            advice = suggest(name, sorted(known))
            yield Problem(at, f"${{{name[:60]}}} is not a placeholder here. {advice} For a literal ${{, write $${{.")
        for build_name, build in target.builds.items() if name.startswith("vars.") else ():
            if name.removeprefix("vars.") not in build.vars:
                yield Problem(("builds", build_name), f"this build has no value for ${{{name}}}. Add it under vars.")


def _probe(probe: Probe, at: Location) -> Problems:
    yield from check_one_of(probe, ("database", "sqlite", "postgres", "http", "command"), at)
    if probe.is_traffic == bool(probe.query):
        yield Problem(at, "a database, sqlite or postgres probe needs a query, and the other kinds take none.")
    if probe.http:
        yield from check_path(probe.http, (*at, "http"))
    elif probe.principal or probe.rows:
        yield Problem(at, "`as` and `rows` apply to an http probe. Remove them.")
    yield from check_jsonpath(probe.rows, (*at, "rows"))


def _dependency(dependency: Dependency, at: Location) -> Problems:
    if dependency.mode.startswith("live_") and not re.match(r"https?://|\$\{", dependency.url or ""):
        yield Problem(at, f"a {dependency.mode} dependency needs `url`, starting with http:// or https://.")
    if dependency.mode == "simulator" and dependency.simulator is None:
        yield Problem(at, "a simulator dependency needs `simulator`, with its command, name and version.")
    for index, path in enumerate(dependency.volatile):
        yield from check_jsonpath(path, (*at, "volatile", index))
    for index, host in enumerate(dependency.hosts):
        if not re.fullmatch(r"(\*\.)?[A-Za-z0-9.-]+(:[0-9]{1,5})?", host):
            yield Problem(
                (*at, "hosts", index), "give only the host's name, such as api.payments.test, with no scheme or path."
            )
    if dependency.respond:
        yield from check_output(dependency.respond, (*at, "respond"))
    for index, route in enumerate(dependency.routes):
        yield from check_call_pattern(route.path, (*at, "routes", index, "path"))
        yield from check_output(route.respond, (*at, "routes", index, "respond"))


def check_output(output: Respond, at: Location = ()) -> Problems:
    yield from check_final_status(output.status, (*at, "status"))
    yield from check_one_of(output, ("json", "body", "body_base64"), at, optional=True)
    yield from check_headers(dict(output.headers), (*at, "headers"))
    yield from check_base64(output.body_base64, (*at, "body_base64"))
