import pytest

from faultcap.errors import Refusal
from faultcap.search.explore import explore
from faultcap.search.runs import Budget
from faultcap.search.variants import KINDS
from faultcap.search.variants.variant import Baseline
from tests.search.simulated import Reply, Simulated, ids, needing, noise, post, recipe

SOUND = Simulated(needing("never"))


def derived(kind, passing, state_on_disk=True):
    return list(KINDS[kind].derive(Baseline(SOUND(passing), seed=0, state_on_disk=state_on_disk)))


def orders(kind, passing):
    return [ids(variant.apply(passing)) for variant in derived(kind, passing)]


def test_only_a_write_with_a_key_or_an_idempotent_method_is_retried_at_once_and_after_each_later_step():
    steps = [post("keyed", json={"idempotencyKey": "k"}), post("plain"), post("read", method="GET")]

    assert orders("lost_acknowledgement", recipe(steps)) == [
        ["keyed", "keyed_retry", "plain", "read"],
        ["keyed", "plain", "keyed_retry", "read"],
        ["keyed", "plain", "read", "keyed_retry"],
    ]


def test_a_retry_never_comes_after_a_newer_write_to_its_path_or_a_step_that_needs_its_answer():
    overwritten = recipe([post("put", "/a", method="PUT"), post("change", "/a", method="PATCH")])
    needed = recipe([post("put", method="PUT", capture={"id": "$.id"}), post("use", "/b/${id}")])

    assert orders("lost_acknowledgement", overwritten) == [["put", "put_retry", "change"]]
    assert orders("lost_acknowledgement", needed) == [["put", "put_retry", "use"]]


def test_steps_that_feed_each_other_or_an_asserted_read_keep_their_order():
    steps = [post("a", capture={"id": "$.id"}), post("b", "/b/${id}"), post("c"), post("read", method="GET")]

    assert orders("reordering", recipe(steps, "steps.read.status", equals=200)) == [["a", "c", "b", "read"]]


def test_no_crash_is_tried_where_state_is_in_memory():
    assert [len(derived("crash", recipe(noise(2)), on_disk)) for on_disk in (True, False)] == [2, 0]


def test_a_domain_that_names_no_field_is_refused():
    with pytest.raises(Refusal, match=r"\$\.sise of step a names no field"):
        derived("field_value", recipe([post("a", json={"size": 1}, domains={"$.sise": [2]})]))


def test_a_retry_that_was_turned_away_is_untested():
    target = Simulated(lambda step, app: Reply(401) if step.retry_of else None)

    result = explore(recipe([post("put", method="PUT")]), target, state_on_disk=False)

    [lost] = [each for each in result.variants if each.kind == "lost_acknowledgement"]
    assert (lost.verdict, result.untested, result.failures) == ("untested", 1, [])


def test_a_retry_that_no_assertion_could_see_is_untested():
    passing = recipe([post("put", method="PUT"), post("read", method="GET")], "steps.read.status", equals=200)

    result = explore(passing, SOUND, state_on_disk=False)

    assert {each.description: each.verdict for each in result.variants if each.kind == "lost_acknowledgement"} == {
        "the answer to put is lost, and it is retried at once": "passed",
        "the answer to put is lost, and it is retried after read": "untested",
    }


def test_a_budget_samples_every_kind_in_an_order_that_the_seed_decides():
    passing = recipe([post(f"put{number}", method="PUT") for number in range(6)])

    def tried(seed):
        result = explore(passing, SOUND, state_on_disk=True, seed=seed, budget=Budget(runs=5))
        assert (result.ending, result.tried, result.possible) == ("budget_spent", 5, 59)
        assert len({each.kind for each in result.variants}) == 5
        return result.variants

    assert tried(1) == tried(1) != tried(2)
