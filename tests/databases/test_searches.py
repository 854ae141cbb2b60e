"""Exploring, minimizing and comparing, on a real database."""

from functools import partial

import pytest
from msgspec.structs import replace

from faultcap.comparing import run_pair
from faultcap.judge.compare.comparison import compare
from faultcap.judge.opaque import opaque
from faultcap.orders import run_once
from faultcap.runner.runner import Runner
from faultcap.search import explore as exploring
from faultcap.search.minimize import Rules, minimize
from faultcap.search.passes import WHOLE_STEPS
from faultcap.search.runs import judged
from faultcap.search.variants import KINDS
from faultcap.spec.files import documents
from faultcap.spec.journal import OrdersTried
from faultcap.spec.loading import parse_recipe, recipe_from
from faultcap.spec.policy import DEFAULT_POLICY
from faultcap.spec.recipe import interleaved
from tests.databases.targets import sql, sql_target
from tests.databases.test_orders import ADD, READ, pair
from tests.support.engine import holds, recipe

pytestmark = pytest.mark.servers

ON_BOTH = pytest.mark.parametrize("engine", ["postgres", "mysql"])
AS_IF_SERIAL = holds("unlike_serial", [])
TICKETS = "create table ticket (id serial primary key, code varchar(20) unique, place int, token text, at timestamp)"


@pytest.fixture
def engine():
    return "postgres"


@pytest.fixture
def oracle(runner_for, engine):
    return judged(partial(run_once, runner_for(engine)))


@pytest.fixture
def explore(oracle, monkeypatch):
    """With one kind of variant, and with whole steps alone minimized."""

    def run(kind, plain):
        monkeypatch.setattr(exploring, "KINDS", {kind: KINDS[kind]})
        monkeypatch.setattr(exploring, "PASSES", WHOLE_STEPS)
        return exploring.explore(recipe_from(plain), oracle, state_on_disk=True)

    return run


@ON_BOTH
def test_a_race_that_only_the_rows_show_is_found_with_a_twin_that_is_not_refused(explore, oracle, engine):
    token = {"postgres": "md5(random()::text)", "mysql": "md5(rand())"}[engine]
    issue = [
        "select count(*) from ticket",
        f"insert into ticket (code, place, token, at) values ('CODE', {{0}}, {token}, now())",
    ]
    request = {"method": "POST", "path": "/", "json": {"statements": issue, "fields": {"CODE": "ann"}}}
    plain = recipe(
        [{"id": "issue", "request": request}], holds("steps.issue.status", 200), setup=[sql("make", TICKETS)]
    )

    result = explore("race", plain)

    assert {each.description: each.verdict for each in result.variants} == {
        "issue is sent twice at once": "passed",
        "issue is sent twice at once, with another CODE": "failed",
    }
    [found] = result.failures
    assert (found.assertion, found.observed) == ("as_if_serial", ["the rows of main.ticket"])
    written = parse_recipe(documents.dump(found.recipe))
    assert oracle(written).result.order == interleaved(written).order


def test_times_random_values_and_ids_that_cross_are_no_race(run_sql):
    def issue(code):
        row = f"insert into ticket (code, token, at) values ('{code}', md5(random()::text), now()) returning id"
        return [row, "insert into stub (ticket_id, label) values ({0}, 'Ticket {0} for " + code + "')"]

    setup = [sql("make", TICKETS, "create table stub (id serial primary key, ticket_id int, label text)")]

    trial = run_sql("postgres", pair(issue("a"), issue("b")), AS_IF_SERIAL, setup=setup)

    assert trial.passed, trial.result.reason
    assert run_sql("postgres", [sql("alone", *ADD)], AS_IF_SERIAL).result.outcome == "measurement_failed"


@ON_BOTH
@pytest.mark.parametrize(("path", "lost"), [("/", "passed"), ("/retrying", "failed")])
def test_a_write_that_is_made_again_after_a_lost_commit_answer_is_found(explore, engine, path, lost):
    pay = sql("pay", "begin", "insert into entry values (5)", "commit", path=path)

    result = explore("commit_fault", recipe([pay], holds("size(changes.main.entry.inserted)", 1)))

    assert {each.description.removeprefix("commit 1 of pay on main "): each.verdict for each in result.variants} == {
        "succeeds and its answer is lost": lost,
        "never reaches the database": "passed",
        "fails with 40001": "passed",
    }
    assert [each.observed for each in result.failures] == [2] * (lost == "failed")


def test_minimizing_keeps_the_order_and_drops_a_needless_clock_advance_and_fault(oracle):
    steps = [{"id": "later", "advance": "2h"}, sql("look", READ(2)), *pair(ADD, ADD)]
    fault = {"kind": "delay", "at": {"database": "main", "step": "a", "statement": "read"}, "for": "1ms"}
    plain = recipe(steps, holds("state.accounts[0].balance", 12), faults=[fault], clock="2027-01-31T12:00:00Z")
    accepted = []

    def on_attempt(attempt, run):
        accepted.extend([run.result] * (attempt.verdict == "accepted"))

    result = minimize(recipe_from(plain), oracle, Rules(passes=WHOLE_STEPS), on_attempt)

    [group] = result.recipe.steps
    assert (group.order, result.recipe.faults, result.recipe.clock, result.repeats) == (accepted[-1].order, [], None, 1)
    assert {each.coverage.orders.done for each in accepted} == {1}
    assert str(opaque(accepted[-1], result.recipe).order) == "step 1 is held before write 1 of account"


def test_both_sides_of_a_comparison_show_the_order_that_failed_on_either(tmp_path):
    """The new build has a trigger that adds one to the balance, whatever the request read."""
    adding = (
        "create or replace function up() returns trigger language plpgsql as "
        "'begin new.balance = old.balance + 1; return new; end'; "
        "create or replace trigger up before update on account for each row execute function up()"
    )
    target = sql_target(
        "postgres", builds={"old": {"vars": {"migration": "select 1"}}, "new": {"vars": {"migration": adding}}}
    )
    old, new = (Runner(target, build, cache=tmp_path) for build in ("old", "new"))
    plan = recipe_from(recipe(pair(ADD, ADD), holds("state.accounts[0].balance", 12)))

    journals = run_pair(old, new, plan)
    result = compare(plan, *journals, DEFAULT_POLICY, "copy")

    assert result.summary == "drift, baseline failed, candidate passed"
    assert [each.of(OrdersTried)[0].order for each in journals] == [result.baseline.order] * 2
    verdicts = {scope.scope: scope.verdict for scope in result.per_scope_diffs}
    assert verdicts == {"responses": "identical", "state": "drift", "statements": "identical"}
    journals[1].events[-1].order = replace(result.baseline.order, first="b")
    assert compare(plan, *journals, DEFAULT_POLICY, "copy").verdict == "indeterminate"


def test_long_decimals_that_differ_are_drift_and_still_numbers_to_an_assertion(run_sql):
    setup = [sql("make", "alter table account alter balance type numeric")]
    runs = [
        run_sql(
            "postgres",
            [sql("set", f"update account set balance = 0.1234567890123456789{digit} where id = 1")],
            holds("state.accounts[0].balance < 0.2 && changes.main.account.updated[0].balance > 0.1"),
            setup=setup,
        )
        for digit in "12"
    ]

    assert all(each.passed for each in runs)
    plan = recipe_from(recipe([sql("set")]))
    state = compare(plan, runs[0].journal, runs[1].journal, DEFAULT_POLICY, "copy").per_scope_diffs[1]
    assert [row.key for row in state.differences] == [
        {"probe": "accounts", "id": 1},
        {"changes": "main.account.updated", "id": 1},
    ]
