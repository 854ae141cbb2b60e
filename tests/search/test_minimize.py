import math
import os
import random
import signal
import threading

import pytest

from benchmarks.minimize import NEEDED, Problem, solve
from faultcap.errors import Refusal
from faultcap.search.minimize import Rules, minimize
from faultcap.search.runs import Budget
from faultcap.spec.common import version_of
from tests.search.simulated import Reply, Simulated, ids, needing, noise, post, recipe


@pytest.mark.parametrize("chained", [False, True])
def test_the_needed_steps_are_found_in_close_to_the_fewest_runs(chained):
    runs = sorted(solve(Problem.seeded(50, seed, chained=chained)).runs for seed in range(5))

    assert runs[2] <= 1.8 * math.log2(math.comb(50, NEEDED))


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("needed", [[0], [19], [3, 4, 17], range(20)])
def test_exactly_the_needed_steps_remain_and_no_candidate_runs_twice(needed, jobs):
    names = [f"noise{number}" for number in needed]
    target = Simulated(needing(*names))

    result = minimize(recipe(noise(20)), target, Rules(budget=Budget(jobs=jobs)))

    assert ids(result.recipe) == names
    assert result.ending == "complete"
    assert len(target.ran) == result.runs + result.confirmation_runs
    if jobs == 1:
        candidates = target.ran[result.original_rate.runs : -result.final_rate.runs]
        assert len(set(map(version_of, candidates))) == len(candidates) == result.runs


def test_candidates_run_side_by_side():
    pair, bug = threading.Barrier(2, timeout=60), Simulated(needing("noise3"))
    original, met = recipe(noise(30)), []

    def oracle(candidate):
        if candidate != original and not met:
            met.append(pair.wait())
        return bug(candidate)

    assert ids(minimize(original, oracle, Rules(budget=Budget(jobs=2))).recipe) == ["noise3"]
    assert sorted(met) == [0, 1]


def test_a_step_keeps_the_steps_and_the_principal_that_feed_it():
    original = recipe(
        [
            post("room", capture={"room": "$.id"}, **{"as": "alice"}),
            post("other_room", capture={"other": "$.id"}, **{"as": "bob"}),
            post("refresh", capture={"alice_token": "$.token"}),
            post("send", "/rooms/${room}", **{"as": "alice"}),
            post("chat", "/rooms/${other}", **{"as": "bob"}),
        ],
        setup=[post(name, capture={f"{name}_token": "$.token"}) for name in ("alice", "bob")],
        principals={name: {"basic": {"user": name, "password": f"${{{name}_token}}"}} for name in ("alice", "bob")},
    )

    result = minimize(original, Simulated(needing("send")))

    assert ids(result.recipe) == ["alice", "room", "send"]
    assert list(result.recipe.principals) == ["alice"]
    assert (result.before.setup, result.after.setup) == (2, 1)


@pytest.mark.parametrize(("status", "left"), [(500, ["alice"]), (200, ["alice", "bob"])])
def test_principals_merge_for_a_5xx_but_not_where_the_failure_is_who_may_read(status, left):
    def handle(step, app):
        app.sent.append(step.id)
        return Reply(status if "write" in app.sent else 403)

    steps = [post("write", **{"as": "alice"}), post("read", **{"as": "bob"})]
    original = recipe(steps, "steps.read.status", equals=403, principals={"alice": {}, "bob": {}})

    assert list(minimize(original, Simulated(handle)).recipe.principals) == left


def test_a_retry_keeps_its_link_and_key_while_an_unneeded_fault_goes_and_is_reported():
    headers = {"Idempotency-Key": "k", "User-Agent": "curl"}
    steps = [post("send", headers=headers, json={"a": 1, "meta": {"client_msg_id": "m"}}), *noise(3)]
    original = recipe([*steps, {"id": "retry", "retry_of": "send"}], faults=[{"kind": "lose_ack", "at": "send"}])

    result = minimize(original, Simulated(needing("retry")))

    send, retry = result.recipe.steps
    assert retry.retry_of == "send"
    assert send.request.headers == {"Idempotency-Key": "k"}
    assert send.request.json == {"meta": {"client_msg_id": "m"}}
    assert result.unneeded_faults == ["lose_ack at send"]
    assert "The fault lose_ack at send was not needed" in result.notes[0]


def test_what_an_assertion_reads_stays_though_the_failure_does_not_need_it():
    steps = [post("look"), post("mint", capture={"token": "$.t"}), post("bad", json={"text": "hello", "n": 1})]
    also = [
        {"id": "looked", "observe": "steps.look.status", "equals": 200},
        {"id": "minted", "observe": "has(captured.token) || 'hello' != ''", "equals": True},
    ]

    result = minimize(recipe([*steps, *noise(2)], assertions=also), Simulated(needing("bad")))

    assert ids(result.recipe) == ["look", "mint", "bad"]
    assert result.recipe.steps[2].request.json == {"text": "hello"}


def test_making_a_thing_and_deleting_it_go_together():
    def handle(step, app):
        app.sent.append(step.id)
        app.rows = [{}] if "bad" in app.sent and ("make" in app.sent) == ("delete" in app.sent) else []

    steps = [post("make", "/x", method="PUT"), post("delete", "/x", method="DELETE"), post("bad")]

    assert ids(minimize(recipe(steps), Simulated(handle)).recipe) == ["bad"]


def test_a_group_with_one_member_left_becomes_a_step():
    original = recipe([{"id": "race", "together": noise(3)}, {"id": "pair", "together": noise(3, "twin")}])

    result = minimize(original, Simulated(needing("noise1", "twin0", "twin2")))

    assert [(step.id, len(step.together)) for step in result.recipe.steps] == [("noise1", 0), ("pair", 2)]


def searching(fixed):
    def handle(step, app):
        body = step.request.body
        if "name" in body and not fixed:
            return Reply(500)
        return Reply(json={"found": "<prop/>" in body})

    return Simulated(handle, "fixed" if fixed else "buggy")


def test_a_reduction_that_also_fails_on_the_fixed_build_is_not_kept():
    query = "<q><prop/><limit/><filter><fn/><name/><tel/></filter></q>"
    original = recipe([post("find", body=query)], "steps.find.json != null && steps.find.json.found", equals=True)

    spoiled = minimize(original, searching(fixed=False))
    sound = minimize(original, searching(fixed=False), Rules(passes_on=searching(fixed=True)))

    assert spoiled.recipe.steps[0].request.body == "<q><filter><name/></filter></q>"
    assert sound.recipe.steps[0].request.body == "<q><prop/><filter><name/></filter></q>"
    assert "spoiled" in {attempt.verdict for attempt in sound.attempts}


def test_a_recipe_that_does_not_pass_on_the_other_build_is_refused():
    with pytest.raises(Refusal, match="does not pass on the build buggy"):
        minimize(recipe(noise(2)), Simulated(needing()), Rules(passes_on=Simulated(needing())))


@pytest.mark.parametrize(
    ("observe", "code", "reason"),
    [
        ("size(state.rows)", "does_not_fail", "passed 10 of 10 runs"),
        ("size(state.missing)", "failure_not_measured", "measurement_failed .*no probe 'missing'"),
    ],
)
def test_a_recipe_with_no_measured_failure_is_refused_with_the_reason(observe, code, reason):
    with pytest.raises(Refusal, match=reason) as refused:
        minimize(recipe(noise(2), observe), Simulated(needing("never")))

    assert refused.value.code == code


@pytest.mark.parametrize("lucky_runs", [0, 4])
def test_a_flaky_failure_is_measured_and_its_candidates_repeated(lucky_runs):
    chance, bug, sound = random.Random(3), Simulated(needing("noise2", "noise9")), Simulated(needing("never"))

    def oracle(candidate):
        return (bug if len(bug.ran) < lucky_runs or chance.random() < 0.4 else sound)(candidate)

    result = minimize(recipe(noise(12)), oracle)

    assert ids(result.recipe) == ["noise2", "noise9"]
    assert result.repeats > 3
    assert 0 < result.final_rate.failed < result.final_rate.runs
    assert "flaky" in result.notes[0]


def test_a_spent_budget_keeps_the_best_so_far():
    target = Simulated(needing("noise1", "noise5"))

    result = minimize(recipe(noise(40)), target, Rules(budget=Budget(runs=3)))

    assert (result.ending, result.runs) == ("budget_spent", 3)
    assert 2 < result.after.steps < 40
    assert target(result.recipe).result.outcome == "assertion_failed"


def test_ctrl_c_ends_the_run_in_flight_and_keeps_the_best_so_far():
    budget, bug = Budget(), Simulated(needing("noise1"))

    def oracle(candidate):
        if len(bug.ran) == 6:
            os.kill(os.getpid(), signal.SIGINT)
            assert budget.cancel.wait(60)
        return bug(candidate)

    result = minimize(recipe(noise(40)), oracle, Rules(budget=budget))

    assert result.ending == "cancelled"
    assert result.recipe == bug.ran[5]


def test_every_attempt_names_its_parent_its_pass_what_it_removed_and_its_run():
    seen = []
    original = recipe(noise(16))

    result = minimize(original, Simulated(needing("noise4", "noise9")), on_attempt=lambda *both: seen.append(both))

    assert [attempt for attempt, _ in seen] == result.attempts
    recipes = {0: original} | {attempt.number: run.recipe for attempt, run in seen if attempt.verdict == "accepted"}
    for attempt, run in seen:
        gone = set(ids(recipes[attempt.parent])) - set(ids(run.recipe))
        assert (attempt.pass_name, set(attempt.removed)) == ("steps", {f"step {name}" for name in gone})
        assert attempt.outcome == ("assertion_failed" if attempt.verdict == "accepted" else "passed")
    assert recipes[max(recipes)] == result.recipe
