"""The kinds of database, by a target's word for each. A driver is imported only when it is needed."""

import os
from pkgutil import resolve_name

from faultcap.runner.databases.engine import Engine, Server
from faultcap.spec.target import EngineName, Target

ENGINES: dict[EngineName, str] = {"postgres": "postgres:Postgres", "mysql": "mysql:Mysql", "sqlite": "sqlite:Sqlite"}


def engine_for(name: EngineName) -> type[Engine]:
    return resolve_name(f"{__package__}.{ENGINES[name]}")


def server_programs(target: Target) -> list[str]:
    """A base holds files that only the server which made them can read, so it depends on these."""
    kinds = [engine_for(database.engine) for database in target.databases.values()]
    return [os.path.realpath(kind.program()) for kind in kinds if issubclass(kind, Server)]
