"""The checkout shop and the Node service, on their real servers and clients."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from faultcap.runner.runner import Runner
from faultcap.spec.journal import Effect, ProcessStarted
from faultcap.spec.loading import load_recipe, load_target
from tests.runner.rig import EXAMPLES, FAULTCAP, play, processes_naming, require

pytestmark = [pytest.mark.servers, pytest.mark.thirdparty, pytest.mark.timeout(900)]
CHECKOUT = EXAMPLES / "checkout"


@pytest.fixture(scope="module")
def shop():
    """The builds differ only in a variable, so one base serves both."""
    require("initdb", "redis-server")
    target, recipe = load_target(CHECKOUT / "target.yaml"), load_recipe(CHECKOUT / "recipe.yaml")
    with Runner(target, "fixed") as runner:
        base = runner.base_for(recipe)

    def run(build, times):
        with Runner(target, build) as runner, ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda _: play(runner, recipe, base=base), range(times)))

    return run


def keys_of(run):
    return [call.headers["idempotency-key"][0] for call in run.journal.of(Effect)]


def test_the_faulty_shop_charges_twice_each_time(shop):
    for run in shop("faulty", 2):
        assert run.outcome == "assertion_failed"
        assert run.reason.startswith("one_charge")
        assert len(set(keys_of(run))) > 1
        assert processes_naming(run.workspace.path) == []


def test_the_fixed_shop_calls_twice_and_charges_once_each_time(shop):
    for run in shop("fixed", 2):
        assert run.outcome == "passed"
        assert len(keys_of(run)) > 1
        assert set(keys_of(run)) == {"order-1"}


def test_the_shop_runs_without_namespaces_and_says_what_it_could_not_see(shop, no_namespaces):
    (run,) = shop("faulty", 1)
    assert (run.outcome, run.result.isolation) == ("assertion_failed", "proxy")
    assert "Outside effects" in run.result.not_measured[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test here already runs as a user other than root")
def test_the_shop_runs_as_a_user_other_than_root(shop, namespaces, tmp_path):
    # This user has no privilege, yet can reach a Python that lies in root's home folder.
    as_nobody = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]
    command = [FAULTCAP, "run", "recipe.yaml", "--target", "target.yaml", "--build", "fixed", "--json"]
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    done = subprocess.run([*as_nobody, *command], cwd=CHECKOUT, env=env, capture_output=True, text=True)
    result = json.loads(done.stdout)
    assert (result["outcome"], result["isolation"]) == ("passed", "network")


def test_editing_one_line_of_the_node_service_changes_the_outcome_with_no_new_install(tmp_path, isolation):
    require("npm")
    folder = shutil.copytree(EXAMPLES / "node-coupons", tmp_path / "coupons")
    files = set(folder.rglob("*"))

    def run():
        with Runner(load_target(folder / "target.yaml"), "working") as runner:
            return play(runner, load_recipe(folder / "recipe.yaml"))

    before = run()
    server = folder / "app" / "server.js"
    server.write_text(server.read_text().replace("each.code === typed", "each.code === code"))
    after = run()
    assert (before.outcome, after.outcome, after.result.isolation) == ("assertion_failed", "passed", isolation)
    assert before.result.versions.build != after.result.versions.build
    assert [each.service for each in after.journal.of(ProcessStarted)] == ["target"]
    assert set(folder.rglob("*")) == files
