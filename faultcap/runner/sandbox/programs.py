"""Finding the program that a command names, or saying how to get it."""

import os
import re
import shutil
from pathlib import Path

from faultcap.runner.errors import WorkspaceError

POSTGRESQL = frozenset({"initdb", "postgres", "pg_ctl", "pg_isready", "psql", "createdb", "pg_restore", "pg_dump"})
POSTGRESQL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
)
"""Debian, Red Hat and Homebrew all keep the server's programs off PATH."""

MYSQL = frozenset({"mariadbd", "mysqld", "mariadb-install-db", "mysql"})
SYSTEM_FOLDERS = "/usr/local/sbin:/usr/sbin:/usr/libexec"
"""Where the MySQL servers are, which is on root's PATH alone."""

PACKAGES = (
    (MYSQL, "MariaDB or MySQL", "mariadb-server", "mariadb"),
    (POSTGRESQL, "PostgreSQL", "postgresql", "postgresql@17"),
    ({"redis-server", "redis-cli"}, "Redis", "redis-server", "redis"),
    ({"node", "npm", "npx"}, "Node.js", "nodejs npm", "node"),
    ({"git"}, "Git", "git", "git"),
    ({"go"}, "Go", "golang", "go"),
    ({"java"}, "Java", "default-jre", "openjdk"),
    ({"docker"}, "Docker", "docker.io", "--cask docker"),
)

NO_UPDATE_CHECK = {name: {"npm_config_update_notifier": "false"} for name in ("npm", "npx", "pnpm")}
"""In a new home folder these ask their registry for a newer version, which would block the run as an outside call."""


def find_program(name: str, search_path: str | None = None, cwd: Path = Path()) -> str | None:
    if "/" in name:
        return shutil.which(cwd / name) and str(cwd / name)
    folders = [str(cwd / folder) for folder in (search_path or os.environ.get("PATH", os.defpath)).split(os.pathsep)]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if not found and name in MYSQL:
        return shutil.which(name, path=SYSTEM_FOLDERS)
    if found or name not in POSTGRESQL:
        return found
    installed = [str(path) for folder in POSTGRESQL_FOLDERS for path in Path("/").glob(f"{folder}/{name}")]
    return max(installed, key=lambda path: [int(number) for number in re.findall(r"\d+", path)], default=None)


def require_program(name: str, search_path: str | None = None, cwd: Path = Path()) -> str:
    found = find_program(name, search_path, cwd)
    if found:
        return found
    if "/" not in name:
        raise WorkspaceError(f"The program {name} is not on PATH. {how_to_get(name)}")
    if (cwd / name).is_file():
        raise WorkspaceError(
            f"{name} is not executable. Run chmod +x on it, or put its interpreter first in the command."
        )
    raise WorkspaceError(
        f"There is no program {name}. Commands run in the workspace: "
        "use ${target_dir} for a file beside the target, and ${build_dir} for one that `install` made."
    )


def how_to_get(name: str) -> str:
    for programs, product, apt, brew in PACKAGES:
        if name in programs:
            return f"Install {product}: `apt install {apt}` on Debian and Ubuntu, `brew install {brew}` on macOS."
    if " " in name:
        return "A command is a list of arguments, not a shell line: write [npm, start]."
    return "Install it, or give its full path in the target."
