import re

import pytest

from faultcap.runner.runner import Runner
from faultcap.spec.loading import load_target
from tests.databases.targets import tapped
from tests.support.engine import EXAMPLES, cli

GYM = EXAMPLES / "gym"


def result_of(example, build, *more):
    folder = EXAMPLES / example
    done = cli("run", folder / "recipe.yaml", "--target", folder / "target.yaml", "--build", build, "--json", *more)
    return done.returncode, done.json


def failed(result):
    return {item["id"]: item["observed"] for item in result["assertions"] if item["verdict"] == "failed"}


def test_the_faulty_chat_stores_shows_and_pushes_the_message_twice():
    code, result = result_of("chat", "faulty")
    assert (code, result["outcome"]) == (1, "assertion_failed")
    assert failed(result) == {
        "one_durable_message": 2,
        "one_identity": False,
        "one_visible_message": 2,
        "one_push_intent": 2,
    }


def test_the_fixed_chat_passes_with_everything_measured():
    code, result = result_of("chat", "fixed", "--repeat", "2")
    assert (code, result["outcome"]) == (0, "passed")
    assert result["coverage"] == {
        "steps": {"done": 3, "of": 3},
        "faults": {"done": 1, "of": 1},
        "assertions": {"done": 5, "of": 5},
    }


@pytest.mark.thirdparty
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("example", "assertion", "wrong"), [("synapse", "one_durable_message", 2), ("kinto", "listing_answers", 500)]
)
def test_a_real_bug_fails_every_time_on_its_release_and_never_on_the_fixed_one(example, assertion, wrong):
    code, buggy = result_of(example, "buggy", "--repeat", "2")
    assert (code, buggy["repeats"]["failed"]) == (1, 2), buggy["reason"]
    assert failed(buggy)[assertion] == wrong
    code, fixed = result_of(example, "fixed", "--repeat", "2")
    assert (code, fixed["repeats"]["runs"]) == (0, 2), fixed["reason"]


@pytest.mark.thirdparty
@pytest.mark.parametrize(("name", "wrong"), [("recipe", 2), ("month-end", "2027-03-03"), ("last-place", 2)])
def test_the_gyms_bugs_lie_between_it_and_its_database(name, wrong):
    faulty, fixed = (
        cli("run", GYM / f"{name}.yaml", "--target", GYM, "--build", build, "--json") for build in ("faulty", "fixed")
    )

    assert (faulty.returncode, [*failed(faulty.json).values()]) == (1, [wrong]), faulty.json["reason"]
    assert fixed.returncode == 0, fixed.json["reason"]


@pytest.mark.thirdparty
def test_the_gyms_event_is_cut_from_mariadb(tmp_path):
    with tapped(Runner(load_target(GYM), "faulty")) as (system, _, port):
        system.workspace.prepare([["node", "fill.js"]], "The source")
        source = f"mysql://faultcap:faultcap@127.0.0.1:{port}/main"
        done = cli(
            "cut",
            GYM / "event.json",
            "--target",
            GYM,
            "--build",
            "faulty",
            "--from",
            source,
            "--out",
            tmp_path,
            "--json",
        )

    assert done.json["reason"] == "Fails when a row of lesson has no coach_id. With one, it answers 200."
    assert not re.search(
        "(?i)lindqvist|achterberg|gym-post", "".join(path.read_text() for path in tmp_path.rglob("*.yaml"))
    )
    assert [cli("gate", tmp_path, "--target", GYM, "--build", build).returncode for build in ("faulty", "fixed")] == [
        1,
        0,
    ]
