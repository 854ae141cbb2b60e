from decimal import Decimal

import pytest

from faultcap.sql import statements_in


def read(text, dialect="postgres", parameters=()):
    [statement] = statements_in(text, dialect)
    assert statement.shape.parsed
    return statement.shape, list(statement.named_values(parameters))


@pytest.mark.parametrize(
    ("dialect", "text", "kind", "tables", "written"),
    [
        (
            "postgres",
            'SELECT 1 FROM "Shop"."Order" o JOIN Public.Item USING (id) FOR UPDATE OF o',
            "read",
            "Shop.Order item",
            "",
        ),
        (
            "postgres",
            "with gone as (delete from a returning *) insert into b select * from gone, c",
            "write",
            "a b c",
            "a b",
        ),
        ("postgres", "insert into a (x) values (1) on conflict (x) do update set y = excluded.y", "write", "a", "a"),
        ("postgres", "update a set x = b.x from b where a.at > now() - interval '1 day'", "write", "a b", "a"),
        ("postgres", "select cast(x as numeric(10, 2)), date '2027-01-31' from a limit 5", "read", "a", ""),
        ("postgres", 'DECLARE "c1" NO SCROLL CURSOR WITH HOLD FOR SELECT * FROM a', "read", "a", ""),
        ("postgres", "copy (select * from a) to stdout", "read", "a", ""),
        ("postgres", "truncate a, b", "write", "a b", "a b"),
        ("postgres", "select * from pg_catalog.pg_class", "read", "", ""),
        ("postgres", "rollback to savepoint s1", "other", "", ""),
        ("postgres", "/* a */ END", "commit", "", ""),
        ("mysql", "replace into `a` (x) values (?)", "write", "a", "a"),
        ("mysql", "insert into a set x = 1 on duplicate key update x = values(x)", "write", "a", "a"),
        ("mysql", "delete t from a t join b on t.x = b.x", "write", "a b", "a b"),
        ("mysql", "select * from main.a limit 5, 10 lock in share mode", "read", "a", ""),
    ],
)
def test_what_a_statement_does_to_which_tables(dialect, text, kind, tables, written):
    shape, _ = read(text, dialect)

    assert (shape.kind, " ".join(shape.tables), " ".join(shape.written)) == (kind, tables, written)


def test_no_value_stays_in_the_text_and_each_is_named_by_its_column():
    shape, values = read(
        "insert into t2 (name, note, price, mail) values"
        " ('O''Neil; --', E'a\\'b\\n', 1.50, $1), ($q$ 'x' $q$, '', 2, $1)"
        " -- for Noor",
        parameters=["noor@example.test"],
    )

    assert shape.sql == "insert into t2 (name, note, price, mail) values (?, ?, ?, ?), (?, ?, ?, ?)"
    assert values[:5] == [
        ("name", "O'Neil; --"),
        ("note", "a'b\n"),
        ("price", Decimal("1.50")),
        ("mail", "noor@example.test"),
        ("name", " 'x' "),
    ]
    shape, values = read(
        r"""update u set password = "a\"b" where id in (7, ?) and k = _binary'z' # Noor""", "mysql", [8]
    )
    assert shape.sql == "update u set password = ? where id in (?, ?) and k = ?"
    assert values == [("password", 'a"b'), ("id", 7), ("id", 8), ("k", "z")]


def test_a_routine_may_use_any_table():
    assert [
        read(text)[0].indirect for text in ("select transfer(1, 2)", "call pay()", "select set_config('a', 'b', true)")
    ] == [True, True, False]
