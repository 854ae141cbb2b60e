"""Targets and steps for sql_server.py."""

from contextlib import contextmanager
from pathlib import Path

from faultcap.spec.files import documents
from faultcap.spec.recipe import Recipe
from faultcap.spec.rules.targets import check_target
from faultcap.spec.target import Target, TargetFile

HERE = Path(__file__).parent
SERVER = ["${python}", "${target_dir}/sql_server.py"]
SCHEMA = [
    "create table if not exists account (id int primary key, balance int)",
    "create table if not exists entry (amount int)",
    "delete from account",
    "insert into account values (1, 10), (2, 20)",
]


def sql_target(engine, **changes):
    database = {"engine": engine, "migrate": [[*SERVER, "migrate", *SCHEMA, "${vars.migration}"]]}
    plain = {
        "format": 1,
        "name": "sql",
        "builds": {
            "old": {"vars": {"migration": "select 1"}},
            "new": {"vars": {"migration": "create table if not exists note (id int)"}},
        },
        "databases": {"main": database | ({"path": "app.db"} if engine == "sqlite" else {})},
        "env": {"DATABASE_URL": "${databases.main.url}", **changes.pop("env", {})},
        "start": [*SERVER, "${port}"],
        "ready": {"within": "2m"},
        "probes": {"accounts": {"database": "main", "query": "select * from account order by id", "key": ["id"]}},
    }
    return TargetFile(documents.convert(plain | changes, Target, "target", check_target), HERE)


def sql(step_id, *statements, path="/", **more):
    return {"id": step_id, "request": {"method": "POST", "path": path, "json": list(statements)}, **more}


@contextmanager
def tapped(runner):
    """A migrated database, with a port of this machine that leads to its tap."""
    with runner.workspace(Recipe(format=1, steps=[])) as (system, run):
        system.services.create()
        system.services.migrate()
        workspace = system.workspace
        with workspace.network.way_in(workspace.values["databases.main.port"], 30) as port:
            yield system, run.recorder, port
