"""What a limit leaves unread never passes."""

import pytest

from tests.databases.targets import sql
from tests.support.engine import holds


def test_a_table_past_the_limit_is_unmeasured(run_sql, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_TABLE_ROWS", "1")

    result = run_sql(
        "sqlite",
        [sql("add", "insert into entry values (4)")],
        holds("size(changes.main.entry.inserted)", 1),
        holds("size(changes.main.account.updated)", 0),
    ).result

    assert [each.verdict for each in result.assertions] == ["held", "unmeasured"]
    assert "FAULTCAP_LIMIT_TABLE_ROWS" in result.reason


@pytest.mark.servers
def test_orders_past_the_limit_rule_out_a_pass(run_sql, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_ORDERS", "2")
    add = "update account set balance = balance + 1"
    pair = {"id": "both", "interleave": True, "together": [sql("a", add), sql("b", add)]}

    result = run_sql("postgres", [pair], holds("state.accounts[0].balance", 12)).result

    assert (result.outcome, "FAULTCAP_LIMIT_ORDERS" in result.reason) == ("measurement_failed", True)
