"""Real runs for tests, on the target in app.py. Recipes and targets are given as plain data."""

import json
import subprocess
import sys
from pathlib import Path

from faultcap.runner.runner import Runner
from faultcap.spec.files import documents
from faultcap.spec.loading import load_target, recipe_from
from faultcap.trial import run_trial

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
FAULTCAP = str(Path(sys.executable).with_name("faultcap"))

TARGET = {
    "format": 1,
    "name": "app",
    "builds": {"faulty": {"vars": {"flavour": "faulty"}}, "fixed": {"vars": {"flavour": "fixed"}}},
    "start": ["${python}", "-IS", "${target_dir}/app.py", "${port}"],
    "ready": {"path": "/health", "within": "2m"},
    "probes": {"items": {"sqlite": "app.db", "query": "select * from item order by id", "key": ["id"]}},
}
PUSH = {
    "dependencies": {"push": {"effect": "write", "mode": "sandbox", "respond": {"status": 202}}},
    "env": {"PUSH_URL": "${dependencies.push}"},
}
"""Pass as `**PUSH` for a target whose /call route reaches a dependency."""


def step(step_id, path, method="GET", request=None, **more):
    return {"id": step_id, "request": {"method": method, "path": path, **(request or {})}, **more}


def holds(observe, equals=True, **more):
    return {"observe": observe, "equals": equals, **more}


def recipe(steps, *assertions, **more):
    """Assertions without an id get a0, a1 and so on."""
    named = [{"id": f"a{index}", **assertion} for index, assertion in enumerate(assertions)]
    return {"format": 1, "steps": steps, "assertions": named, **more}


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(documents.dump(document))
    return path


def write_target(folder, **changes):
    """Writes target.yaml and its server into `folder`, and returns the file."""
    env = {"FLAVOUR": "${vars.flavour}", **changes.pop("env", {})}
    path = write(folder / "target.yaml", {**TARGET, "env": env, **changes})
    (folder / "app.py").write_text(Path(__file__).with_name("app.py").read_text())
    return path


def run(folder, plain_recipe, build="faulty", repeat=1, **target_changes):
    """One trial, with everything that it writes kept under `folder`."""
    target = load_target(write_target(folder / "target", **target_changes))
    with Runner(target, build, cache=folder / "cache") as runner:
        return run_trial(runner, recipe_from(plain_recipe, target=target.target), repeat)


def observed(trial):
    return [assertion.observed for assertion in trial.result.assertions]


def cli(*arguments, **options):
    """Runs the installed command. With --json, the answer has `.json`."""
    done = subprocess.run([FAULTCAP, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    if "--json" in arguments:
        assert done.stdout, done.stderr
        done.json = json.loads(done.stdout)
    return done
