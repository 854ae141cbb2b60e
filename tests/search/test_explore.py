"""Exploring, with real runs of shop.py."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from faultcap.errors import Refusal
from faultcap.runner.runner import Runner
from faultcap.search.explore import explore
from faultcap.search.runs import judged
from faultcap.search.variants import why_none
from faultcap.spec.loading import load_target, recipe_from
from faultcap.spec.recipe import Fault
from tests.search.simulated import ids, post
from tests.support.engine import write

BUGS = ("none", "race", "disconnect", "order", "crash", "dependency", "value")
TARGET = {
    "format": 1,
    "name": "shop",
    "builds": {bug: {"vars": {"bugs": bug}} for bug in BUGS},
    "start": ["${python}", "-IS", str(Path(__file__).with_name("shop.py")), "${port}"],
    "ready": {"within": "2m"},
    "env": {"BUGS": "${vars.bugs}", "PUSH_URL": "${dependencies.push}"},
    "settle": "1ms",
    "dependencies": {"push": {"effect": "write", "mode": "sandbox", "respond": {"status": 202}}},
    "probes": {"sales": {"sqlite": "shop.db", "query": "select * from sale", "key": ["id"]}},
}
KEYED = {"Idempotency-Key": "k"}


def selling(*before, **sale):
    assertions = [
        {"id": "one_sale", "observe": "size(state.sales)", "equals": 1},
        {"id": "created", "observe": "steps.sell.status", "equals": 201},
    ]
    return recipe_from({"format": 1, "steps": [*before, post("sell", "/sales", **sale)], "assertions": assertions})


@pytest.fixture
def on(tmp_path):
    target = load_target(write(tmp_path / "target" / "target.yaml", TARGET))
    return lambda build: judged(Runner(target, build, cache=tmp_path / "cache").run)


def test_a_sound_server_passes_every_kind_of_variant(on):
    domains = {"$.quantity": [0, 1], "$.gift": [True]}
    recipe = selling(post("basket"), headers=KEYED, json={"quantity": 1, "gift": False}, domains=domains, expect=201)

    result = explore(recipe, on("none"), state_on_disk=True)

    assert [each for each in result.variants if each.verdict != "passed"] == []
    assert all(kind.tried == kind.possible for kind in result.kinds)
    assert [kind.kind for kind in result.kinds if not kind.possible] == ["commit_fault", "race"]  # It has no tap.


@pytest.mark.parametrize(
    ("bug", "recipe", "kind", "assertion"),
    [
        ("disconnect", selling(json={}), "disconnect", "one_sale"),
        ("order", selling(post("basket"), post("address")), "reordering", "no_5xx"),
        ("crash", selling(post("basket")), "crash", "one_sale"),
        ("dependency", selling(expect=201), "dependency_failure", "created"),
        ("value", selling(json={"quantity": 1}, domains={"$.quantity": [0, 2]}), "field_value", "one_sale"),
        ("race", selling(headers=KEYED), "simultaneous_sends", "one_sale"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_bug_is_found_once_with_a_recipe_that_passes_without_the_bug(on, bug, recipe, kind, assertion):
    [failure] = explore(recipe, on(bug), state_on_disk=True).failures

    assert (failure.kind, failure.assertion) == (kind, assertion)
    assert ("basket" in ids(failure.recipe)) == (bug == "order")
    assert on("none")(failure.recipe).result.outcome == "passed"


def test_a_recipe_that_does_not_pass_is_refused(on):
    with pytest.raises(Refusal, match=r"ends measurement_failed .*201"):
        explore(selling(expect=204), on("none"), state_on_disk=True)


def test_a_write_that_has_a_fault_already_is_not_said_to_lack_its_key(on):
    recipe = replace(selling(headers=KEYED), faults=[Fault(kind="duplicate", at="sell")])

    kinds = explore(recipe, on("none"), state_on_disk=False).kinds

    said = {each.kind: why_none(each) for each in kinds if not each.possible}
    assert "has a fault already" in said["lost_acknowledgement"]
    assert said["field_value"] == "it needs a step with domains"
