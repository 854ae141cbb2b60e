"""Probes only read, and cannot stall or flood a run."""

import sqlite3
from contextlib import closing

import pytest

from faultcap.runner.databases.sqlite import read_sqlite
from faultcap.runner.errors import WorkspaceError
from faultcap.spec.journal import ProbeRead
from tests.runner.rig import ask, python, recipe

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "odd? #name%20.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("create table note (id, text); insert into note values (1, '[2]')")
    return path


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("select * from note;", [{"id": 1, "text": "[2]"}]),
        ("""select "id" as "a ""b"" `c`", '"x"' as t /* " */ from "note\"""", [{'a "b" `c`': 1, "t": '"x"'}]),
        ("select value from note, json_each(text)", [{"value": 2}]),
        ("select name from pragma_table_info('note')", [{"name": "id"}, {"name": "text"}]),
        ("select x'ff00' as raw, 1e999 as huge, null as unset", [{"raw": "/wA=", "huge": "inf", "unset": None}]),
    ],
)
def test_rows_are_plain_json(database, query, rows):
    assert read_sqlite(database, query, 30) == rows


@pytest.mark.parametrize(
    "query",
    [
        "delete from note returning id",
        "select 1; delete from note",
        "vacuum into '{folder}/copy'",
        "attach '{folder}/other' as other",
        "pragma journal_mode = wal",
        "-- nothing",
    ],
)
def test_a_query_cannot_write(database, query):
    before = database.read_bytes()
    with pytest.raises(WorkspaceError):
        read_sqlite(database, query.format(folder=database.parent), 30)
    assert [path.read_bytes() for path in database.parent.iterdir()] == [before]


def test_a_query_has_limits(database, monkeypatch):
    with pytest.raises(WorkspaceError, match="did not finish"):
        read_sqlite(database, ENDLESS.format("count(*)"), 0.05)
    monkeypatch.setenv("FAULTCAP_LIMIT_BODY_BYTES", "1000")
    with pytest.raises(WorkspaceError, match="FAULTCAP_LIMIT_BODY_BYTES"):
        read_sqlite(database, ENDLESS.format("i"), 30)


def test_a_misspelt_column_in_double_quotes_is_not_taken_for_text(database):
    with pytest.raises(WorkspaceError, match="no such column: txet"):
        read_sqlite(database, """select * from note where "txet" = '[2]'""", 30)


def test_two_columns_of_one_name_are_refused(database):
    with pytest.raises(WorkspaceError, match="AS"):
        read_sqlite(database, "select id, id from note", 30)


def test_each_probe_gives_rows_or_says_why_not(rig, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_BODY_BYTES", "100000")
    probes = {
        "good": {"command": python("import sys; print('noise', file=sys.stderr); print([1, 2])")},
        "absent": {"sqlite": "typo.db", "query": "select 1"},
        "failing": {"command": python("print([]); raise SystemExit('no table')")},
        "prose": {"command": ["echo", "{}"]},
        "slow": {"command": ["sleep", 600], "timeout": "100ms"},
        "endless": {"command": ["yes"]},
    }
    run = rig.run(recipe(), probes=probes)
    read = {each.probe: each.error or each.rows for each in run.journal.of(ProbeRead) if each.moment == "after"}
    assert run.outcome == "measurement_failed"
    assert read.pop("good") == [1, 2]
    causes = {"absent": "typo.db", "failing": "no table", "prose": "JSON array", "slow": "0.1 s", "endless": "100000"}
    assert {name: cause in read[name] for name, cause in causes.items()} == dict.fromkeys(causes, True)


def test_a_seed_command_supplies_captures_for_its_principal(rig):
    seed = python("import json, sys; print(json.dumps({'captures': {'who': sys.argv[1]}}))", "${principal}")
    steps = {"id": "sign_in", "seed": "user", "as": "ann"}, ask("note", text="${who}")
    run = rig.run(recipe(*steps, principals={"ann": {}}), seeds={"user": {"command": seed}})
    assert run.answer("note") == ["ann"]
