"""Recognises a project from its files, and says how it is installed and started."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from faultcap.errors import InvalidFile, Refusal
from faultcap.spec.placeholders import escape
from faultcap.starter.databases import Storage, django_storage, node_storage

VENV_PYTHON = "${build_dir}/bin/python"
WEB_APP = re.compile(r"^(\w+)\s*(?::\s*\w+\s*)?=\s*(?:\w+\.)?(FastAPI|Starlette|Flask)\(", re.MULTILINE)
PORT_VARIABLE = re.compile(r"\$PORT\b|\$?\$\{(?:PORT|port)\}")
NODE_INSTALLS = {
    "package-lock.json": ["npm", "ci"],
    "pnpm-lock.yaml": ["pnpm", "install", "--frozen-lockfile"],
    "yarn.lock": ["yarn", "install", "--frozen-lockfile"],
    "package.json": ["npm", "install"],
}
NODE_INSTALL_SCRIPTS = frozenset({"build", "preinstall", "install", "postinstall", "prepare", "prepublish"})
LOCAL_PACKAGE = re.compile(r'"(?:(?:file|link|portal|patch):|\.\.?/)')
PIP_OTHER_FILES = re.compile(r"^\s*(?:-[rce]|--(?:requirement|constraint|editable)|\.|[^\s#]*/)|file:", re.MULTILINE)
READS_PORT = "The server must listen on the port in the PORT variable. If it takes an option, add that to `start`."


@dataclass(frozen=True)
class Project:
    kind: str
    start: list[str]
    advice: str = READS_PORT
    install: list[list[str]] = field(default_factory=list)
    install_inputs: list[str] = field(default_factory=list)
    prepare: list[list[str]] = field(default_factory=list)
    storage: Storage = field(default_factory=Storage)


def recognise(folder: Path, start: str | None) -> Project:
    project = next(filter(None, (kind(folder) for kind in (_django, _python_app, _node, _go))), None)
    start = start or (None if project else _procfile_command(folder))
    if start:
        return _started_by(start, project or _python_project(folder, "your command", []))
    if project is None:
        raise Refusal(
            "No server was recognised in this folder. Give its command: faultcap init --start './server --port $PORT'",
            code="bad_usage",
        )
    return project


def _started_by(line: str, project: Project) -> Project:
    try:
        program, *arguments = (PORT_VARIABLE.sub("${port}", escape(word)) for word in shlex.split(line))
    except ValueError:
        raise Refusal(f"{line!r} is not a command. Check its quotes.", code="bad_usage") from None
    if {"&&", "||", "|", ";", ">"} & set(arguments) or "=" in program:
        raise Refusal(
            f"{line!r} needs a shell, and a target's commands have none. Give --start the server's command alone.",
            code="bad_usage",
        )
    if project.install and project.install[0][0] == "${python}":
        program = f"${{build_dir}}/bin/{program}" if "/" not in program else program
    elif program in ("python", "python3"):
        program = "${python}"
    advice = "It starts in a copy of this folder." if PORT_VARIABLE.search(line) else READS_PORT
    return replace(project, kind="your command", start=[program, *arguments], advice=advice)


def _django(folder: Path) -> Project | None:
    if not (folder / "manage.py").is_file():
        return None
    start = [VENV_PYTHON, "manage.py", "runserver", "--noreload", "127.0.0.1:${port}"]
    project = _python_project(folder, "a Django project", start, "django")
    if storage := django_storage(folder, VENV_PYTHON):
        return replace(project, storage=storage, advice=_about(storage))
    advice = "No database was found in its settings. If it has one, add `databases`: see docs/databases.md."
    return replace(project, prepare=[[VENV_PYTHON, "manage.py", "migrate"]], advice=advice)


def _about(storage: Storage) -> str:
    return f"Each run gets a {storage.databases['main']['engine']} database of its own, which `env` points to."


def _python_app(folder: Path) -> Project | None:
    for path in (*sorted(folder.glob("*.py")), *sorted(folder.glob("[!.]*/*.py")), *sorted(folder.glob("src/*/*.py"))):
        found = None if "test" in path.relative_to(folder).parts[0] else WEB_APP.search(_text(path))
        if found:
            module = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
            app, root = f"{module.removeprefix('src.')}:{found[1]}", "src" if module.startswith("src.") else "."
            if found[2] == "Flask":
                server = ["gunicorn", app, "--pythonpath", root, "--bind", "127.0.0.1:${port}"]
            else:
                server = ["uvicorn", app, "--app-dir", root, "--port", "${port}"]
            start = [VENV_PYTHON, "-m", *server]
            project = _python_project(folder, f"a {found[2]} app", start, found[2].lower(), server[0])
            return replace(project, advice=f"It serves {app}.")
    return None


def _python_project(folder: Path, kind: str, start: list[str], *needed: str) -> Project:
    if (folder / "requirements.txt").is_file():
        packages, inputs = ["-r", "requirements.txt"], ["requirements.txt"]
        if PIP_OTHER_FILES.search(_text(folder / "requirements.txt")):
            inputs = []  # It installs the project's own code, or reads more lists.
    elif (folder / "pyproject.toml").is_file():
        declared = _parsed(folder / "pyproject.toml", tomllib.loads).get("project", {}).get("dependencies", [])
        packages, inputs = [escape(each) for each in declared], ["pyproject.toml"]
    else:
        packages, inputs = [], []
    if not (packages or needed):
        return Project(kind, start)
    install = [["${python}", "-m", "venv", "${build_dir}"], [VENV_PYTHON, "-m", "pip", "install", *packages, *needed]]
    return Project(kind, start, install=install, install_inputs=inputs)


def _node(folder: Path) -> Project | None:
    if not (folder / "package.json").is_file():
        return None
    package = _parsed(folder / "package.json", json.loads)
    scripts = package.get("scripts") or {}
    if "start" not in scripts and not (folder / "server.js").is_file():
        return None
    lock = next(name for name in NODE_INSTALLS if (folder / name).is_file())
    build = [["npm", "run", "build"]] if "build" in scripts else []
    project = Project("a Node project", ["npm", "start"], install=[NODE_INSTALLS[lock], *build])
    if storage := node_storage(folder, package):
        project = replace(project, storage=storage, advice=f"{READS_PORT} {_about(storage)}")
    if NODE_INSTALL_SCRIPTS.intersection(scripts) or _installs_local_packages(package, folder):
        # What is compiled, patched or copied may depend on any file, so no shorter list of inputs would be true.
        return project
    return replace(project, install_inputs=sorted({"package.json", lock}))


def _installs_local_packages(package: dict[str, Any], folder: Path) -> bool:
    wanted = [package.get(key) for key in ("dependencies", "devDependencies", "overrides", "resolutions")]
    return bool(
        package.keys() & {"workspaces", "pnpm"}
        or (folder / "pnpm-workspace.yaml").is_file()
        or LOCAL_PACKAGE.search(json.dumps(wanted))
    )


def _go(folder: Path) -> Project | None:
    if not (folder / "go.mod").is_file():
        return None
    programs = [] if any(folder.glob("*.go")) else sorted(folder.glob("cmd/*/"))
    package = f"./{programs[0].relative_to(folder)}" if programs else "."
    build = ["go", "build", "-buildvcs=false", "-o", "${build_dir}/server", package]
    return Project("a Go project", ["${build_dir}/server"], install=[build])


def _procfile_command(folder: Path) -> str | None:
    found = (folder / "Procfile").is_file() and re.search(r"^web:(.+)", _text(folder / "Procfile"), re.MULTILINE)
    return found[1] if found else None


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _parsed(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return dict(parse(_text(path)))
    except (ValueError, TypeError) as error:
        raise InvalidFile(path.name, f"it cannot be read: {error}.") from None
