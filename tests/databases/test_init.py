"""`init` recognises a project's database."""

import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from faultcap.runner.runner import Runner
from faultcap.spec.files import documents
from faultcap.spec.loading import load_target, parse_target, recipe_from
from faultcap.trial import run_trial
from tests.support.engine import cli, holds, recipe, step


@pytest.mark.parametrize("backend", ["sqlite3", pytest.param("postgresql", marks=pytest.mark.servers)])
def test_a_django_project_runs_unchanged_and_can_sign_a_user_in(tmp_path, backend):
    project = tmp_path / "shop"
    project.mkdir()
    subprocess.run([sys.executable, "-m", "django", "startproject", "shop", project], check=True)
    settings = project / "shop" / "settings.py"
    settings.write_text(settings.read_text().replace("backends.sqlite3", f"backends.{backend}"))

    cli("init", cwd=project)

    file = load_target(project)
    # This Python has Django already, so nothing is installed.
    target = parse_target(documents.dump(file.target).replace("${build_dir}/bin/python", "${python}"))
    make_user = ["${python}", "manage.py", "createsuperuser", "--noinput", "--username=ann", "--email=ann@shop.test"]
    target = replace(target, install=[], install_inputs=[], prepare=[make_user])
    steps = [
        {"id": "sign_in", "seed": "sign_in", "as": "ann", "with": {"user": 1}},
        step("admin", "/admin/", **{"as": "ann"}),
    ]
    plan = recipe(steps, holds("steps.admin.status", 200), holds("size(changes.main.django_session.inserted)", 1))
    result = run_trial(
        Runner(replace(file, target=target), "working", cache=tmp_path / "cache"), recipe_from(plan)
    ).result
    assert result.outcome == "passed", result.reason


def test_a_node_project_gets_the_variables_that_its_code_reads(tmp_path):
    package = {
        "scripts": {"start": "node src/server.js", "db:migrate": "node migrate.js"},
        "dependencies": {"mysql2": "3"},
    }
    (tmp_path / "package.json").write_text(json.dumps(package))
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "db.js").write_text("const { DB_HOST, DB_PASS, MYSQL_DATABASE, DB_POOL } = process.env;")

    cli("init", cwd=tmp_path)

    target = load_target(tmp_path).target
    assert (target.databases["main"].engine, target.databases["main"].migrate) == (
        "mysql",
        [["npm", "run", "db:migrate"]],
    )
    parts = {name: value.removeprefix("${databases.main.") for name, value in target.env.items() if name != "PORT"}
    assert parts == {"DATABASE_URL": "url}", "DB_HOST": "host}", "DB_PASS": "password}", "MYSQL_DATABASE": "name}"}
