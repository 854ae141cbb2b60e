import shutil

import pytest

from capsules import runs
from faultcap.gate.folder import read_contents
from faultcap.spec.loading import load_target, recipe_from
from faultcap.spec.recipe import interleaved
from investigations.corpus.services import add_case
from tests.databases.targets import HERE, sql_target
from tests.databases.test_orders import ADD, pair
from tests.support.engine import cli, holds, recipe, write
from tests.support.store import drain

pytestmark = pytest.mark.servers

RACE = recipe(pair(ADD, ADD), holds("state.accounts[0].balance", 12), title="Race")


def test_a_case_keeps_its_failing_order_when_it_is_added_or_promoted_and_pulled(
    project, approver, remote, site_url, tmp_path
):
    target = write(tmp_path / "target/target.yaml", sql_target("postgres").target)
    for name in ("sql_server.py", "connecting.py"):
        shutil.copy(HERE / name, target.parent)
    on = "--target", target, "--build", "old"
    added = cli("cases", "add", tmp_path / "cases", write(tmp_path / "race.yaml", RACE), *on)
    assert "failed 1 of 1 runs" in added.stdout, added.stderr
    [case] = cli("gate", tmp_path / "cases", *on, "--json").json["cases"]
    assert (case["status"], case["result"]["coverage"]["orders"]["done"]) == ("failed", 1)

    registered = runs.register_target(load_target(target), actor=project.operator())
    run = runs.start_run(runs.Plan(registered, "old", recipe_from(RACE)), actor=approver)
    drain()
    add_case(approver, capsule=run.capsule)
    drain()
    [name] = remote("cases", "pull", tmp_path / "pulled", "--server", site_url).json["cases"]
    assert interleaved(read_contents(tmp_path / "pulled" / name).recipe).order == run.capsule.contents.result.order
