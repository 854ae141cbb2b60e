"""The demo, from the checkout and from an installation that has nothing of the checkout."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.engine import ROOT

STORY = ["faulty", "fixed", "cut", "imported", "reproduced", "minimized", "compared", "promoted", "paused", "erased"]


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Shared, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


@pytest.mark.thirdparty
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_when_installed_outside_the_checkout(tmp_path, venv, source):
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "uninstall", "-qy", "faultcap")
    if source == "wheel":
        run(*pip, "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT)
        [requirement] = tmp_path.glob("faultcap-*.whl")
    else:
        requirement = f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"
    run(*pip, "install", "-q", "-c", ROOT / "requirements.txt", requirement)
    env = {**os.environ, "FAULTCAP_HOME": str(tmp_path / "home")}
    told = json.loads(run(venv / "bin/faultcap", "demo", "--no-serve", "--json", cwd=tmp_path, env=env))
    assert told["outcomes"] == {"faulty": "assertion_failed", "fixed": "passed"}
    assert [scene["name"] for scene in told["scenes"]] == STORY
    check = "from django.template.loader import get_template as t; print(t('base.html').origin)"
    assert str(venv) in run(venv / "bin/python", "-m", "django", "shell", "-c", check, cwd=tmp_path, env=env)
