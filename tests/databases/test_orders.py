"""Forced orders of two requests."""

import pytest

from faultcap.judge.outcome import judge
from faultcap.runner.runner import Runner
from faultcap.spec.loading import recipe_from
from faultcap.spec.recipe import Before, Order
from faultcap.trial import run_trial
from tests.databases.targets import sql, sql_target
from tests.support.engine import holds, recipe

pytestmark = pytest.mark.servers

READ = "select balance from account where id = {}".format
ADD = [READ(1), "update account set balance = {0} + 1 where id = 1"]
MOVE = ["update account set balance = 12 where id = 1", "update account set balance = 18 where id = 2"]
SUCCEEDED = "size(responses.filter(each, each.status == 200))"
WITHDRAW = "if {{0}} + {{1}} >= 30: update account set balance = balance - 30 where id = {}".format
ANOMALIES = {
    "lost_update": (ADD, ADD, f"state.accounts[0].balance == 10 + {SUCCEEDED}"),
    "read_skew": ([READ(1), READ(2)], MOVE, "steps.a.status != 200 || steps.a.json[0] + steps.a.json[1] == 30"),
    "write_skew": (
        [READ(1), READ(2), WITHDRAW(1)],
        [READ(1), READ(2), WITHDRAW(2)],
        "state.accounts[0].balance + state.accounts[1].balance >= 0",
    ),
}
# P4, G-single and G2-item in Martin Kleppmann's Hermitage table. MySQL's "repeatable read" stops read skew only in a
# transaction that does not write, as this one is. PostgreSQL's "read uncommitted" is its "read committed".
ALLOWED = {
    ("postgres", "read committed"): {"lost_update", "read_skew", "write_skew"},
    ("postgres", "repeatable read"): {"write_skew"},
    ("postgres", "serializable"): set(),
    ("mysql", "read uncommitted"): {"lost_update", "read_skew", "write_skew"},
    ("mysql", "read committed"): {"lost_update", "read_skew", "write_skew"},
    ("mysql", "repeatable read"): {"lost_update", "write_skew"},
    ("mysql", "serializable"): set(),
}


def pair(one, other, **more):
    return [{"id": "both", "interleave": True, "together": [sql("a", *one), sql("b", *other)], **more}]


@pytest.mark.parametrize(("engine", "level"), ALLOWED)
def test_orders_find_exactly_the_anomalies_that_each_isolation_level_allows(run_sql, engine, level):
    begin = [f"begin isolation level {level}"]
    if engine == "mysql":  # Newer MariaDB is stricter than the table unless it is told not to be.
        begin = [
            "/*M!110402 set innodb_snapshot_isolation = off */",
            f"set transaction isolation level {level}",
            "begin",
        ]

    outcomes = {
        name: run_sql(engine, pair([*begin, *one, "commit"], [*begin, *other, "commit"]), holds(check)).result.outcome
        for name, (one, other, check) in ANOMALIES.items()
    }

    assert outcomes == {name: "assertion_failed" if name in ALLOWED[engine, level] else "passed" for name in ANOMALIES}


def test_the_failing_order_is_given_and_tried_first_and_a_pass_needs_them_all_again(run_sql):
    both_count = holds("state.accounts[0].balance", 12)
    found = run_sql("postgres", pair(ADD, ADD), both_count).result
    assert found.order == Order(first="a", before=Before(database="main", statement="write", table="account"))

    named = {"order": {"first": "a", "before": {"database": "main", "statement": "write", "table": "account"}}}
    again = run_sql("postgres", pair(ADD, ADD, **named), both_count).result
    assert (again.outcome, again.coverage.orders.done) == ("assertion_failed", 1)

    locking = ["begin", READ(1) + " for update", ADD[1], "commit"]
    trial = run_sql(
        "postgres", pair(locking, locking, **named), both_count, holds("statements.main.all(s, s.step != null)")
    )
    assert (trial.passed, trial.result.order, trial.result.coverage.orders.done) == (True, None, 8)


def test_one_order_alone_never_passes(runner_for):
    plan = recipe_from(recipe(pair(ADD, ADD), holds("state.accounts[0].balance", 12)))

    assert judge(plan, runner_for("postgres").run(plan)).reason == "the orders of both were not tried"


def test_a_server_with_one_thread_shows_nothing(tmp_path):
    write = ["update account set balance = balance + 1"]
    plan = recipe_from(recipe(pair(write, write), holds("state.accounts[0].balance", 12)))

    result = run_trial(Runner(sql_target("postgres", env={"ONE_THREAD": 1}), "old", cache=tmp_path), plan).result

    assert result.outcome == "measurement_failed"
    assert "in no order did the second request reach the database" in result.reason


def test_a_write_that_a_view_hides_is_still_held_for(run_sql):
    steps = [sql("view", "create view wallet as select * from account")]
    through = [READ(1), "update wallet set balance = {0} + 1 where id = 1"]

    assert run_sql("postgres", steps + pair(through, through), holds("state.accounts[0].balance", 12)).result.order


def test_a_read_that_the_other_request_does_not_change_is_no_further_order(run_sql):
    def tried(row):
        result = run_sql(
            "postgres", pair([READ(row)] * 3, [MOVE[0]]), holds("steps.a.json[0] == steps.a.json[2]")
        ).result
        return result.outcome, result.coverage.orders.of

    assert (tried(2), tried(1)) == (("passed", 4), ("assertion_failed", 6))
