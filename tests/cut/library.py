"""A lending library with three bugs that need existing data. `library.py migrate`, `sign_in ID`, or a port."""

import json
import os
import secrets
import sys
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "databases"))  # noqa: PTH118, PTH120
from connecting import connect

VERSION = int(os.environ["VERSION"])
MIGRATIONS = {
    "001_start": [
        "create table role (id int primary key, name varchar(20))",
        "insert into role values (1, 'reader'), (2, 'librarian')",
        "create table member (id int primary key, name varchar(80), email varchar(80), role_id int,"
        " foreign key (role_id) references role (id))",
        "create table book (id int primary key, title varchar(80), published date)",
        "create table loan (id int primary key, member_id int, book_id int, due date, desk varchar(20),"
        " foreign key (member_id) references member (id), foreign key (book_id) references book (id))",
        "create table visit (token varchar(40) primary key, member_id int)",
    ],
    **({"002_shelves": ["alter table book add column shelf int"]} if VERSION > 2 else {}),
}


def query(text):
    connection = connect()
    try:
        cursor = connection.cursor()
        cursor.execute(text)
        return list(cursor.fetchall()) if cursor.description else None
    finally:
        connection.close()


def borrowed(member):
    loans = query(f"select b.title from loan l join book b on b.id = l.book_id where l.member_id = {int(member)}")
    if VERSION > 1:
        return [*loans, *query(f"select name from member where id = {int(member)}")]
    [title] = loans or [None]
    return title


def desks():
    last_desk = "select l.desk from loan l where l.book_id = b.id order by l.due desc limit 1"
    books = query(f"select ({last_desk}) from book b where b.id < 100 order by b.id")
    return [desk and desk.upper() if VERSION > 1 else desk.upper() for (desk,) in books]


def fee(book):
    [(published,)] = query(f"select published from book where id = {int(book)}")
    age = 2000 - int(str(published)[:4])
    return 100 // (max(age, 1) if VERSION > 1 else age)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, token = urlsplit(self.path), self.headers.get("authorization", "").removeprefix("Bearer ")
        asker = f"select m.role_id from visit v join member m on m.id = v.member_id where v.token = '{token}'"
        try:
            allowed = token.isalnum() and query(asker) == [(2,)]
            view = {"/borrowed": borrowed, "/desks": desks, "/fee": fee}.get(url.path)
            status, value = (
                (403, None) if not allowed else (200, view(**dict(parse_qsl(url.query)))) if view else (404, 0)
            )
        except Exception:
            traceback.print_exc()
            status, value = 500, None
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if sys.argv[1] == "migrate":
    query("create table if not exists schema_migrations (name varchar(40) primary key)")
    applied = query("select name from schema_migrations")
    for name, statements in MIGRATIONS.items():
        for statement in [*statements, f"insert into schema_migrations values ('{name}')"] * ((name,) not in applied):
            query(statement)
elif sys.argv[1] == "sign_in":
    [(member,)], token = query(f"select id from member where id = {int(sys.argv[2])}"), secrets.token_hex(8)
    query(f"insert into visit values ('{token}', {member})")
    print(json.dumps({"headers": {"Authorization": f"Bearer {token}"}}))
else:
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
