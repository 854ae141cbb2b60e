"""Builds targets around the puppet, and runs recipes on them."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from faultcap.judge.outcome import judge
from faultcap.runner.runner import Runner
from faultcap.runner.sandbox.programs import find_program, how_to_get
from faultcap.spec.journal import Logged, ResponseReceived, WorkspaceOpened
from faultcap.spec.loading import load_target, recipe_from

EXAMPLES = Path(__file__).parents[2] / "examples"
FAULTCAP = Path(sys.executable).with_name("faultcap")
PUPPET = Path(__file__).with_name("puppet.py")
START = ["${python}", "-IS", "${target_dir}/puppet.py", "${port}"]
FROM_SOURCE = {"source": ".", "start": ["${python}", "-IS", "puppet.py", "${port}"]}


def require(*programs):
    for name in programs:
        if not find_program(name):
            pytest.fail(f"This test needs {name}. {how_to_get(name)}")


def python(code, *arguments):
    return ["${python}", "-ISc", code, *arguments]


def ask(action, id=None, **arguments):
    return {"id": id or action, "request": {"method": "POST", "path": f"/{action}", "json": arguments}}


def recipe_data(*steps, **keys):
    steps = steps or [ask("about")]
    answered = {"id": "answered", "observe": f"steps.{steps[-1]['id']}.status", "equals": 200}
    return {"format": 1, "steps": list(steps), "assertions": [answered], **keys}


def recipe(*steps, **keys):
    return recipe_from(recipe_data(*steps, **keys), "recipe")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_naming(text):
    listing = subprocess.run(["ps", "-Aww", "-o", "args="], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if str(text) in line]


class Run:
    def __init__(self, recipe, journal):
        self.journal = journal
        self.result = judge(recipe, journal)
        self.outcome, self.reason = self.result.outcome, self.result.reason

    def __repr__(self):
        return f"<{self.outcome}: {self.reason}>"

    def answer(self, step):
        return json.loads([each for each in self.journal.of(ResponseReceived) if each.step == step][-1].body.text)

    def log(self, service="target"):
        return "".join(each.text for each in self.journal.of(Logged) if each.service == service)

    @property
    def workspace(self):
        return self.journal.of(WorkspaceOpened)[-1]


def play(runner, recipe, **options):
    return Run(recipe, runner.run(recipe, **options))


class Rig:
    def __init__(self, root):
        self.root = root
        self.project, self.scratch, self.cache = root / "project", root / "scratch", root / "cache"
        self.project.mkdir()
        shutil.copy(PUPPET, self.project)

    def write_target(self, **keys):
        path = self.project / "target.yaml"
        path.write_text(json.dumps({"format": 1, "name": "puppet", "builds": {"one": {}}, "start": START, **keys}))
        return path

    def runner(self, build="one", options=None, **keys):
        options = {"scratch": self.scratch, "cache": self.cache, **(options or {})}
        return Runner(load_target(self.write_target(**keys)), build, **options)

    def run(self, recipe, **keys):
        with self.runner(**keys) as runner:
            return play(runner, recipe)

    def command(self, steps, under=(), **keys):
        """Starts `faultcap run` in a process group of its own. Its workspaces are in `scratch/*/`."""
        path = self.project / "recipe.yaml"
        path.write_text(json.dumps(recipe_data(*steps)))
        self.scratch.mkdir(exist_ok=True)
        command = [*under, FAULTCAP, "run", path, "--target", self.write_target(**keys), "--build", "one", "--json"]
        env = {**os.environ, "TMPDIR": str(self.scratch), "FAULTCAP_CACHE": str(self.cache)}
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, start_new_session=True)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=self.project, check=True, capture_output=True)

    def edit_puppet(self):
        (self.project / "puppet.py").write_text(PUPPET.read_text().replace('"first"', '"later"'))

    def leftovers(self):
        return [*processes_naming(self.root), *self.scratch.iterdir()]
