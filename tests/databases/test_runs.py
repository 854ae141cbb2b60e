"""What a run sees of its database."""

import pytest

from faultcap.comparing import run_pair
from faultcap.errors import InvalidFile
from faultcap.judge.outcome import judge
from faultcap.runner.checkup import check_machine
from faultcap.runner.sandbox import programs
from faultcap.spec.journal import StatementRan
from faultcap.spec.loading import recipe_from
from tests.databases.targets import sql, sql_target
from tests.support.engine import holds, observed, recipe

SERVERS = [pytest.param(engine, marks=pytest.mark.servers) for engine in ("postgres", "mysql")]
CHANGE = sql(
    "change",
    "update account set balance = 11 where id = 1",
    "delete from account where id = 2",
    "insert into account values (3, 30)",
    "insert into entry values (4), (4)",
)


@pytest.mark.parametrize("engine", [*SERVERS, "sqlite"])
def test_changes_and_probes_need_no_address(run_sql, engine):
    trial = run_sql(
        engine,
        [CHANGE, {"id": "seen", "until": {"check": "size(changes.main.entry.inserted) == 2"}}],
        holds("changes.main.account", None),
        holds("changes.main.entry.inserted", [{"amount": 4}] * 2),
        holds("state.accounts.map(row, row.id)", [1, 3]),
        holds("changes.main.entry.deleted.all(row, false)"),
        holds("has(changes.main.acount)", False),
        holds("statements.main.map(each, [each.step, each.kind, each.tables, each.rows])[3]", None),
    )

    account, *_, statement = observed(trial)
    assert account == {
        "inserted": [{"id": 3, "balance": 30}],
        "updated": [{"id": 1, "balance": 11}],
        "previous": [{"id": 1, "balance": 10}],
        "deleted": [{"id": 2, "balance": 20}],
    }
    assert [each.verdict for each in trial.result.assertions[1:5]] == ["held", "held", "unmeasured", "unmeasured"]
    assert (statement is None) if engine == "sqlite" else (statement[0] == "change")


@pytest.mark.servers
def test_with_nothing_through_the_tap_nothing_is_measured(run_sql):
    result = run_sql(
        "postgres", [sql("idle")], holds("size(statements.main)", 0), holds("changes.main.entry.inserted", [])
    ).result

    assert result.outcome == "measurement_failed"
    assert all("nothing came through the tap" in each.reason for each in result.assertions)


@pytest.mark.servers
def test_statements_of_requests_that_overlap_freely_have_no_step(run_sql):
    steps = [{"id": "both", "together": [sql("a", "select 1"), sql("b", "select 2")]}, sql("after", "select 3")]

    assert run_sql("postgres", steps, holds("statements.main.map(each, each.step)", [None, None, "after"])).passed


@pytest.mark.parametrize("engine", SERVERS)
def test_a_lost_commit_answer_doubles_a_retried_write_and_a_fault_that_never_fired_rules_out_a_pass(run_sql, engine):
    def result(table):
        steps = [
            sql("first", "insert into entry values (1)"),
            sql("pay", "begin", "insert into entry values (2)", "commit", path="/retrying"),
        ]
        fault = {"kind": "lose_ack", "at": {"database": "main", "step": "pay", "statement": "commit", "table": table}}
        return run_sql(engine, steps, holds("size(changes.main.entry.inserted)", 2), faults=[fault]).result

    assert result("entry").reason == "a0: observed 3, expected 2"
    assert "commit 1 of account in pay on main never came" in result("account").reason


@pytest.mark.servers
def test_a_database_survives_its_crash(run_sql):
    steps = [sql("write", "insert into entry values (1)"), sql("read", "select amount from entry")]
    faults = [{"kind": "crash", "at": "write", "service": "main"}]

    assert run_sql("postgres", steps, holds("steps.read.json", [1]), faults=faults).passed


@pytest.mark.parametrize("engine", [SERVERS[0], "sqlite"])
def test_a_candidate_runs_its_own_migrations_on_the_baselines_state(runner_for, engine):
    plan = recipe_from(recipe([sql("write", "insert into note values (1)")], holds("steps.write.status", 200)))

    journals = run_pair(runner_for(engine), runner_for(engine, "new"), plan)

    assert [judge(plan, journal).outcome for journal in journals] == ["assertion_failed", "passed"]
    assert journals[0].versions.base == journals[1].versions.base
    assert not any("create" in each.sql for each in journals[1].of(StatementRan))


def test_doctor_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(programs, "SYSTEM_FOLDERS", "/nowhere")

    [check] = [each for each in check_machine(sql_target("mysql")) if each.name == "database main"]

    assert (check.state, "apt install mariadb-server" in check.detail) == ("broken", True)


PAIR = {"id": "both", "together": [sql("a"), sql("b")]}


@pytest.mark.parametrize(
    ("engine", "step", "fault", "message"),
    [
        ("sqlite", PAIR | {"interleave": True}, None, "orders need a postgres or mysql database"),
        ("mysql", sql("a", interleave=True), None, "exactly two requests"),
        ("sqlite", sql("a"), {"kind": "lose_ack", "at": {"statement": "commit"}}, "SQLite has no tap"),
        ("mysql", sql("a"), {"kind": "lose_ack", "at": {}}, "say which `statement`"),
        ("mysql", sql("a"), {"kind": "error", "at": {"statement": "write"}}, "needs 'code'"),
        ("mysql", sql("a"), {"kind": "error", "at": {"statement": "write"}, "code": "'; --"}, "SQLSTATE"),
        ("mysql", sql("a"), {"kind": "duplicate", "at": {"statement": "write"}}, "a fault at a database is one of"),
        ("mysql", PAIR, {"kind": "lose_ack", "at": {"statement": "write", "step": "a"}}, "interleave them"),
    ],
)
def test_what_cannot_be_done_to_a_database_is_refused(engine, step, fault, message):
    faults = [fault | {"at": {"database": "main", **fault["at"]}}] if fault else []

    with pytest.raises(InvalidFile, match=message):
        recipe_from(recipe([step], faults=faults), target=sql_target(engine).target)
