"""The names in docs/python.md exist, take the arguments that were released, and work as its examples show."""

import inspect
import pkgutil
import re
import subprocess
import sys
from dataclasses import asdict

import msgspec
import pytest

from tests.support.engine import EXAMPLES, ROOT

PAGE = (ROOT / "docs/python.md").read_text()
LISTED = set(re.findall(r"`(faultcap\w*\.[\w.]+)`", PAGE))
RELEASED = {
    "faultcap.trial.run": "recipe target build repeat fixtures approve",
    "faultcap.errors.Refusal": "detail code",
    "faultcap.spec.loading.load_recipe": "path target",
    "faultcap.judge.outcome.judge": "recipe journal",
    "faultcap.capture.wsgi.Capture": "app",
    "faultcap.capture.asgi.Capture": "app",
}


def test_every_name_that_the_docs_import_is_listed_and_needs_no_django():
    manual = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    imports = re.findall(r"(?m)^from (faultcap[\w.]*) import ([\w, ]+)", manual)
    imported = {f"{module}.{name.strip()}" for module, names in imports for name in names.split(",")}
    assert {*imported, *RELEASED, "faultcap.spec.journal.Journal", "faultcap.gate.pytest_plugin"} <= LISTED

    script = "import pkgutil, sys; [*map(pkgutil.resolve_name, sys.argv[1:])]; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, *LISTED]).returncode == 0


@pytest.mark.parametrize("name", RELEASED)
def test_released_arguments_keep_their_names_and_order(name):
    released = RELEASED[name].split()
    assert list(inspect.signature(pkgutil.resolve_name(name)).parameters)[: len(released)] == released


@pytest.mark.parametrize("protocol", ["wsgi", "asgi"])
def test_the_middleware_takes_its_released_options(protocol):
    options = {"url": "http://127.0.0.1:1/api/v1/projects/shop", "token": "t", "source": "shop", "everyone": True}
    options |= {"requests": 1, "remembered": 2, "body_bytes": 3, "queue": 4, "timeout": 5, "pause": 6}
    middleware = pkgutil.resolve_name(f"faultcap.capture.{protocol}.Capture")(print, **options)
    assert options.items() <= asdict(middleware.reporter.settings).items()


def test_the_plugin_loads_by_itself_with_its_options(pytestconfig):
    assert pytestconfig.pluginmanager.get_plugin("faultcap").__name__ == "faultcap.gate.pytest_plugin"
    for name in ("faultcap_target", "faultcap_build", "faultcap_locked"):
        assert (pytestconfig.getoption(name), pytestconfig.getini(name)) == (None, "")


def test_the_examples_run_a_recipe_and_judge_its_journal_again(tmp_path, monkeypatch):
    running, judging = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[:2]
    (tmp_path / "examples").symlink_to(EXAMPLES)
    (tmp_path / "recipe.yaml").symlink_to(EXAMPLES / "chat/recipe.yaml")
    monkeypatch.chdir(tmp_path)
    names = {}

    exec(running, names)
    names["test_a_retry_stores_one_message"]()
    trial = names["run"]("recipe.yaml", target="examples/chat/target.yaml", build="faulty")
    (tmp_path / "journal.json").write_bytes(msgspec.json.encode(trial.journals[trial.deciding]))
    exec(judging, names)

    assert (trial.passed, names["result"].outcome, names["journal"]) == (False, "assertion_failed", trial.journal)
