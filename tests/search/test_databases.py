import sqlite3
from contextlib import closing

import pytest

from faultcap.errors import InvalidFile, LimitExceeded, Refusal
from faultcap.imported_bases import contents
from faultcap.imported_bases.sanitizing import sanitize
from faultcap.imported_bases.subsets import Rows
from faultcap.privacy.policy import Policy
from faultcap.privacy.pseudonyms import Pseudonyms
from faultcap.search.minimize import Rules, minimize
from faultcap.search.passes.rows import passes_with
from tests.search.databases import query, shop
from tests.search.simulated import Simulated, post, recipe

KEY = bytes(range(32))
PRIVATE = [b"noor", b"haddadi", b"duartes", b"mensah", b"clients.io", b"hunter2", b"forevermore"]


@pytest.fixture
def original(tmp_path):
    return shop(tmp_path / "shop.db")


def sanitized(data, **treatments):
    named = {name.replace("__", "."): treatment for name, treatment in treatments.items()}
    return contents.write(sanitize(contents.read(data, "shop.db"), KEY, Policy(), named).database)


def made_by(script):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(script)
        return database.serialize()


def test_no_private_byte_is_left_in_rows_free_space_indexes_blobs_or_schema(original):
    assert [word for word in PRIVATE if word in original.lower()] == PRIVATE

    assert [word for word in PRIVATE if word in sanitized(original).lower()] == []


@pytest.mark.parametrize(
    "sql",
    [
        "select id, length(email), length(photo) from customer order by id",
        "select p.id, c.id, p.parent, p.total from purchase p join customer c on c.email = p.buyer order by 1",
        "select count(distinct full_name), count(distinct password), count(distinct photo) from customer",
        "select count(distinct note), count(distinct buyer) from purchase",
        "select * from line",
        "select rowid, * from audit",
        "select count(*) from big",
        "select rowid from note_search('gift')",
        "select count(*) from review('teapot')",
        "select * from sqlite_sequence",
        "select type, name from sqlite_master order by 2",
        "pragma user_version",
        "pragma integrity_check",
    ],
)
def test_keys_relationships_and_cardinality_stay(original, sql):
    assert query(sanitized(original), sql) == query(original, sql) != []


def test_a_pseudonym_is_the_one_that_a_sanitized_recording_has(original):
    assert query(sanitized(original), "select email from customer where id = 1") == [
        (Pseudonyms(KEY).of("noor@clients.io"),)
    ]


def test_an_omitted_column_keeps_its_distinct_values_and_a_plain_one_its_own(original):
    data = sanitized(original, line__item="omit", customer__photo="plain")

    assert b"item 1" not in data
    assert query(data, "select count(distinct item) from line") == [(12,)]
    assert query(data, "select photo from customer") == query(original, "select photo from customer")


def test_a_key_that_is_personal_changes_in_the_columns_that_refer_to_it():
    data = made_by(
        "create table a (phone integer primary key); create table b (x references a);"
        "insert into a values (555012), (555013); insert into b values (555013);"
    )

    [(changed,)] = query(sanitized(data), "select x from b join a on x = phone")

    assert changed != 555013


def test_a_misspelt_column_is_refused_with_the_nearest(original):
    with pytest.raises(Refusal, match=r"no column 'line\.itme'.*line\.item"):
        sanitized(original, line__itme="omit")


def test_a_constraint_that_sanitizing_breaks_is_named():
    data = made_by("create table key (token check (length(token) = 8)); insert into key values ('a1b2c3d4');")

    with pytest.raises(Refusal, match=r"the table key .*CHECK constraint.*treat that column as plain"):
        sanitized(data)


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: b"CREATE TABLE a (b);", lambda data: data[:9000]])
def test_what_is_no_whole_database_is_refused(original, spoil):
    with pytest.raises(InvalidFile, match="SQLite"):
        contents.read(spoil(original), "shop.db")


def test_a_database_past_the_limit_is_refused(original, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_IMPORTED_BASE_BYTES", "1000")

    with pytest.raises(LimitExceeded, match="FAULTCAP_LIMIT_IMPORTED_BASE_BYTES"):
        contents.read(original, "shop.db")


def test_minimizing_removes_rows_and_every_candidate_keeps_its_foreign_keys(original):
    rows = Rows(contents.read(original, "shop.db"))

    def file_of(candidate):
        return contents.write(rows.only(rows.kept_by(candidate.imported_base)))

    def oracle(candidate):
        data = file_of(candidate)
        assert query(data, "pragma foreign_key_check") == []
        bad = query(data, "select item from line where purchase = 8")
        return Simulated(lambda step, app: app.rows.extend(bad))(candidate)

    result = minimize(recipe([post("call")], imported_base="shop"), oracle, Rules(passes=passes_with(rows)))

    tables = ("customer", "purchase", "line", "audit", "schema_migrations")
    left = [len(query(file_of(result.recipe), f"select * from {table}")) for table in tables]
    assert left == [1, 2, 1, 0, 2]
    assert b"Duartes" not in file_of(result.recipe)
