"""A timesheet service in the standard library alone. Run as: timesheets.py migrate | sign_in ID | PORT."""

import json
import os
import re
import secrets
import sqlite3
import sys
from contextlib import closing
from datetime import datetime
from wsgiref.simple_server import make_server

COUNTS_OPEN_SHIFTS = os.environ.get("OPEN_SHIFTS") == "counted"
SCHEMA = """
create table if not exists team (id integer primary key, name text not null);
create table if not exists person (
    id integer primary key,
    team_id integer not null references team (id),
    name text not null,
    email text not null unique,
    role text not null,
    password_hash text not null
);
create table if not exists shift (
    id integer primary key,
    person_id integer not null references person (id),
    clocked_in text not null,
    clocked_out text,
    note text not null
);
create table if not exists session (token text primary key, person_id integer not null references person (id));
"""


def connect():
    return closing(sqlite3.connect(os.environ["DATABASE"], isolation_level=None))


def hours_of(clocked_in, clocked_out):
    if clocked_out is None and not COUNTS_OPEN_SHIFTS:
        return 0
    return (datetime.fromisoformat(clocked_out) - datetime.fromisoformat(clocked_in)).total_seconds() / 3600


def team_hours(db, team):
    totals = {}
    shifts = "select name, clocked_in, clocked_out from shift join person on person.id = person_id where team_id = ?"
    for name, clocked_in, clocked_out in db.execute(shifts, [team]):
        totals[name] = totals.get(name, 0) + hours_of(clocked_in, clocked_out)
    return totals


def answer(db, path, token):
    asker = "select role, team_id from session join person on person.id = person_id where token = ?"
    if not (route := re.fullmatch(r"/teams/([0-9]{1,9})/hours", path)):
        return "404 Not Found", {"error": "There is no such page."}
    if db.execute(asker, [token]).fetchone() != ("manager", int(route[1])):
        return "403 Forbidden", {"error": "Only the team's manager sees its hours."}
    return "200 OK", team_hours(db, int(route[1]))


def application(environ, start_response):
    with connect() as db:
        token = environ.get("HTTP_AUTHORIZATION", "").removeprefix("Bearer ")
        status, body = answer(db, environ["PATH_INFO"], token)
    start_response(status, [("Content-Type", "application/json")])
    return [json.dumps(body).encode()]


def main(command, *arguments):
    if command == "migrate":
        with connect() as db:
            db.executescript(SCHEMA)
    elif command == "sign_in":
        token = secrets.token_hex(16)
        with connect() as db:
            db.execute("insert into session values (?, ?)", [token, int(arguments[0])])
        print(json.dumps({"headers": {"Authorization": f"Bearer {token}"}}))
    else:
        make_server("127.0.0.1", int(command), application).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
