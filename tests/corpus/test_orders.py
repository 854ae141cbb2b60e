import io
import shutil

import pytest

from capsules import runs
from capsules.runs.models import Capsule
from faultcap.gate.folder import read_contents
from faultcap.spec.loading import load_target, recipe_from
from faultcap.spec.recipe import interleaved, with_order
from investigations.bundles.archive import unpack
from investigations.bundles.services import export_bundle
from investigations.corpus.services import add_case
from tests.databases.targets import HERE, sql_target
from tests.databases.test_orders import ADD, pair
from tests.support.engine import cli, holds, recipe, write
from tests.support.refunds import started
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


def test_a_minimized_capsule_a_branch_a_finding_and_a_bundle_carry_the_order_the_clock_and_a_fault(
    project, analyst, api, command, tmp_path
):
    target = write(tmp_path / "target/target.yaml", sql_target("postgres").target)
    for name in ("sql_server.py", "connecting.py"):
        shutil.copy(HERE / name, target.parent)
    fault = {"kind": "delay", "at": {"database": "main", "step": "b", "statement": "commit"}, "for": "1ms"}
    plan = recipe_from(RACE | {"faults": [fault], "clock": "2027-01-31T12:00:00Z"})
    registered, client = runs.register_target(load_target(target), actor=project.operator()), api("analyst")
    run = runs.start_run(runs.Plan(registered, "old", plan), actor=analyst)
    drain()
    order = run.capsule.contents.result.order

    assert (
        "a commit on main, with the clock at 2027-01-31T12:00:00Z, when a is held before write 1 of account"
    ) in client.get(f"runs/{run.id}/finding").json()["statement"]
    bundled = unpack(io.BytesIO(export_bundle(run.capsule, actor=analyst))).recipe
    assert bundled == with_order(plan, order)

    branch = started(client, {"name": "Migrated", "build": "new"}, "branches", run=str(run.id), repeat=1)
    assert branch["result"]["coverage"]["orders"]["done"] == 1
    assert client.get(f"runs/{branch['id']}/finding").json()["earlier"]["divergence"]["verdict"] == "identical"

    search = client.post(f"capsules/{run.capsule.id}/minimize", {"max_runs": 3}).json()
    drain()
    small = Capsule.objects.get(id=client.get(f"minimizations/{search['id']}").json()["minimized"]).contents.recipe
    assert (interleaved(small).order, small.faults, small.clock) == (order, [], plan.clock)
    assert command("verify", "--deep").code == 0
