"""An expression has the same value on narrowed rows."""

import pytest

from faultcap.spec.cel import narrowing
from faultcap.spec.cel.expressions import evaluate

ROWS = [{"kind": kind, "sql": sql, "values": {"id": [1]}} for kind, sql in ("ra", "rb", "ra", "wa")]


@pytest.mark.parametrize(
    "expression",
    [
        "statements.main.filter(s, s.kind == 'r')",
        "statements.main.map(s, s == statements.main[0])",
        "{'last': statements.main[3], 'id': statements.main[1]['values'].id}",
    ],
)
def test_narrowing_changes_no_value(expression, monkeypatch):
    monkeypatch.setattr(narrowing, "FEWEST_ROWS", 1)
    narrowed = narrowing.Narrowed(expression)

    rows = narrowed.rows(ROWS)

    assert "sql" not in rows[0]
    assert narrowed.whole(evaluate(expression, {"statements": {"main": rows}})) == evaluate(
        expression, {"statements": {"main": ROWS}}
    )
