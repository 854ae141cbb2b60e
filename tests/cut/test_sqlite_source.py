"""A copy of a SQLite source answers as the source does, or the source is refused."""

import sqlite3
from contextlib import closing

import pytest

from faultcap.cut.catalog import as_tables
from faultcap.cut.sources.source import SourceFailed
from faultcap.cut.sources.sqlite import SqliteSource
from faultcap.runner.databases.sqlite import Sqlite
from faultcap.spec.target import Database

NOTES = """
create table note (slug text primary key, body text);
insert into note (rowid, slug, body) values (7, 'z', 'red fox'), (40, 'a', 'blue fox');
"""


def source_of(folder, script):
    with closing(sqlite3.connect(folder / "source.db")) as database:
        database.executescript(NOTES + script)
    return closing(SqliteSource(folder / "source.db"))


def test_rowids_and_virtual_tables_are_copied(tmp_path):
    script = """
    create table tag (rowid text); insert into tag (oid, rowid) values (9, 'x'), (3, 'x');
    create table pair (a int primary key) without rowid; insert into pair values (1);
    create virtual table own using fts5(body); insert into own (rowid, body) select rowid, body from note;
    insert into own (own, rank) values ('rank', 'bm25(9.0)');
    create virtual table old using fts4(body); insert into old (docid, body) select rowid, body from note;
    create virtual table outer5 using fts5(body, content=note); insert into outer5 (outer5) values ('rebuild');
    create virtual table outer4 using fts4(body, content=note); insert into outer4 (outer4) values ('rebuild');
    create virtual table words using fts5vocab(own, row);
    create virtual table box using rtree(id, low, high); insert into box values (40, 1.1, 2.5);
    """
    queries = [f"select rowid from {name} where {name} match 'blue'" for name in ("own", "old", "outer5", "outer4")]
    queries += [f"select * from {name}" for name in ("note", "pair", "words", "box", "own_config")]
    queries += ["select oid, * from tag"]
    engine = Sqlite("main", Database(engine="sqlite", path="copy.db"), tmp_path)
    with source_of(tmp_path, script) as source:
        source.require_copyable()
        tables = source.catalog.tables
        rows = {identity: row for table in tables.values() for identity, row in source.rows(table).items()}
        engine.load_schema(source.schema())
        engine.put(as_tables(rows))
        with closing(SqliteSource(engine.path)) as copy:
            assert list(map(copy.execute, queries)) == list(map(source.execute, queries))
        assert all(map(source.execute, queries))

    engine.put({}, in_place_of=tables)
    with closing(SqliteSource(engine.path)) as copy:
        assert not any(map(copy.execute, queries[:4]))


@pytest.mark.parametrize(
    ("module", "why"),
    [
        ("fts5(body, content='')", "does not give back"),
        ("fts5(body, content=note)", "does not match"),
        ("fts4(body, content=note)", "does not match"),
    ],
)
def test_an_index_that_cannot_be_built_again_is_named(tmp_path, module, why):
    script = f"create virtual table search using {module}; insert into search (rowid, body) values (7, 'gone');"
    with source_of(tmp_path, script) as source, pytest.raises(SourceFailed, match=f"table search {why}"):
        source.require_copyable()
