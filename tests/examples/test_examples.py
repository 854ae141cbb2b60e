import pytest

from tests.support.engine import EXAMPLES, cli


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
