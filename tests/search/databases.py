"""A shop's database with people in it, as production would have it: with deleted rows still in its pages."""

import sqlite3
from contextlib import closing

PEOPLE = [("Noor Haddadi", "noor@clients.io"), ("Ines Duartes", "ines@clients.io"), ("Kofi Mensah", "kofi@clients.io")]
SCHEMA = """
pragma secure_delete = off;
pragma user_version = 7;
create table customer (
    id integer primary key autoincrement, full_name text, email text unique collate nocase, password text unique,
    photo blob, shout text generated always as (upper(email)) stored
);
create table line (purchase integer references purchase, place integer, item text, primary key (purchase, place))
    without rowid;
create table purchase (
    id integer primary key, buyer text references customer (email), parent integer references purchase,
    note text default 'ask noor@clients.io', total real
);
create table audit (what text);
create table schema_migrations (version text);
create virtual table note_search using fts5 (note, content='purchase', content_rowid='id');
create virtual table review using fts5 (words);
create index purchase_by_buyer on purchase (buyer);
create view big as select * from purchase where total > 5;
create trigger on_purchase after insert on purchase begin
    insert into audit values ('bought');
    insert into note_search (rowid, note) values (new.id, new.note);
end;
insert into schema_migrations values ('0001'), ('0002');
insert into review values ('Haddadi liked the teapot');
"""


def shop(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(SCHEMA)
        for number, (name, email) in enumerate([*PEOPLE, ("Gone Forevermore", "gone@clients.io")]):
            row = (name, email, f"hunter2-{number}x", b"\xff\xd8" + name.encode())
            database.execute("insert into customer (full_name, email, password, photo) values (?, ?, ?, ?)", row)
        database.execute("delete from customer where email = 'gone@clients.io'")
        for number in range(1, 13):
            name, email = PEOPLE[number % 3]
            row = (number, email.upper() if number == 4 else email, 2 if number == 8 else None, f"Gift for {name}")
            database.execute("insert into purchase values (?, ?, ?, ?, 9.5)", row)
            database.execute("insert into line values (?, 1, ?)", (number, f"item {number}"))
    return path.read_bytes()


def query(data, sql):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(data)
        return database.execute(sql).fetchall()
