"""Recognises the database of a Django or Node project, and says how to point the project at Faultcap's."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

VARIABLE = re.compile(
    r"\b(?:DATABASE|DB|MYSQL|MARIADB|POSTGRES(?:QL)?|PG)_?(URL|URI|HOST|PORT|USER(?:NAME)?|PASS(?:WORD)?|PWD|NAME|DATABASE|DB)\b"
)
PARTS = {"URI": "url", "USERNAME": "user", "PASS": "password", "PWD": "password", "DATABASE": "name", "DB": "name"}
DJANGO_ENGINES = {"postgres": r"backends\.postg|psycopg", "mysql": r"backends\.mysql|mysqlclient|(?i:pymysql)"}
NODE_ENGINES = {"postgres": {"pg", "postgres", "pg-promise"}, "mysql": {"mysql", "mysql2", "mariadb"}}
NODE_MIGRATIONS = {
    "prisma": ["prisma", "migrate", "deploy"],
    "knex": ["knex", "migrate:latest"],
    "sequelize-cli": ["sequelize", "db:migrate"],
}
MOST_FILES = 2000
DJANGO_SETTINGS = """\
from {module} import *

DATABASES["default"].update({settings})
"""
DJANGO_SIGN_IN = '''\
"""Prints a new session for the user whose id is given."""
import json
import sys

import django

django.setup()
from django.conf import settings
from django.contrib.auth import get_user_model
from django.test import Client
from django.utils.crypto import get_random_string

browser, token = Client(), get_random_string(32)
browser.force_login(get_user_model().objects.get(pk=sys.argv[1]))
cookies = {name: each.value for name, each in browser.cookies.items()}
print(json.dumps({"cookies": {**cookies, settings.CSRF_COOKIE_NAME: token}, "captures": {"csrf": token}}))
'''


@dataclass(frozen=True)
class Storage:
    """The keys of a target that concern its database."""

    databases: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    seeds: dict[str, Any] = field(default_factory=dict)


def django_storage(folder: Path, python: str) -> Storage | None:
    """None if manage.py does not name its settings, or those name no database."""
    named = re.search(r"""DJANGO_SETTINGS_MODULE['"],\s*['"]([\w.]+)""", _text([folder / "manage.py"]))
    package = folder.joinpath(*named[1].split(".")) if named else folder
    settings = (
        _text([package.with_suffix(".py"), *package.glob("*.py"), *package.parent.glob("base.py")]) if named else ""
    )
    if not named or "DATABASES" not in settings:
        return None
    # Settings that take a URL do not name the engine, but the driver is among the requirements.
    told = (
        settings
        if "django.db.backends." in settings
        else _text([*folder.glob("requirements*.txt"), folder / "pyproject.toml"])
    )
    engine = next((name for name, pattern in DJANGO_ENGINES.items() if re.search(pattern, told)), "sqlite")
    database: dict[str, Any] = {"engine": engine, "migrate": [[python, "manage.py", "migrate"]]}
    if engine == "sqlite":
        database, parts = {"engine": engine, "path": "db.sqlite3", **database}, ["name"]
    else:
        parts = ["name", "host", "port", "user", "password"]
    given = ", ".join(f'{part.upper()}="{_placeholder(part)}"' for part in parts)
    files = {"faultcap_settings.py": DJANGO_SETTINGS.format(module=named[1], settings=given)}
    signs_in = "django.contrib.sessions" in settings and "django.contrib.auth" in settings
    return Storage(
        {"main": database},
        {"DJANGO_SETTINGS_MODULE": "faultcap_settings", **_variables(settings, ["url", *parts])},
        files | ({"faultcap_sign_in.py": DJANGO_SIGN_IN} if signs_in else {}),
        {"sign_in": {"command": [python, "faultcap_sign_in.py", "${args.user}"]}} if signs_in else {},
    )


def node_storage(folder: Path, package: Mapping[str, Any]) -> Storage | None:
    installed = {*(package.get("dependencies") or {}), *(package.get("devDependencies") or {})}
    prisma = re.search(r'provider\s*=\s*"(postgres|mysql)', _text(folder.glob("prisma/*.prisma")))
    engine = (
        prisma[1] if prisma else next((name for name, drivers in NODE_ENGINES.items() if drivers & installed), None)
    )
    if engine is None:
        return None
    scripts = [
        name for name in package.get("scripts") or {} if re.fullmatch(r"(db:)?migrate(:(deploy|latest|up))?", name)
    ]
    migrate = [["npm", "run", name] for name in scripts] or [
        ["npx", *each] for name, each in NODE_MIGRATIONS.items() if name in installed
    ]
    # pg reads PGHOST and its kin by itself, so they need not be in the code.
    code = _text(_sources(folder)) + (" PGHOST PGPORT PGUSER PGPASSWORD PGDATABASE" if engine == "postgres" else "")
    env = {"DATABASE_URL": _placeholder("url"), **_variables(code, ["url", "name", "host", "port", "user", "password"])}
    return Storage({"main": {"engine": engine, **({"migrate": migrate[:1]} if migrate else {})}}, env)


def _variables(code: str, offered: list[str]) -> dict[str, str]:
    parts = {found[0]: PARTS.get(found[1], found[1].lower()) for found in VARIABLE.finditer(code)}
    return {name: _placeholder(part) for name, part in parts.items() if part in offered}


def _placeholder(part: str) -> str:
    return f"${{databases.main.{part}}}"


def _sources(folder: Path, depth: int = 3) -> Iterator[Path]:
    for path in sorted(folder.iterdir())[:MOST_FILES]:
        if path.is_dir() and depth and not path.name.startswith((".", "node_modules")):
            yield from _sources(path, depth - 1)
        elif path.suffix in (".js", ".mjs", ".cjs", ".ts", ".prisma"):
            yield path


def _text(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8-sig", "replace") for path in paths if path.is_file())
