"""A small server with one bug for each kind of variant. BUGS, in the environment, lists those that are switched on."""

import json
import os
import sqlite3
import sys
import threading
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BUGS = os.environ["BUGS"].split(",")
database = sqlite3.connect("shop.db", check_same_thread=False, isolation_level=None)
database.execute("create table if not exists sale (id integer primary key, key text)")
if "crash" in BUGS:
    database.execute("delete from sale")
lock = threading.Lock()
rivals = threading.Barrier(2)
seen = set()


def is_new(key):
    return key is None or not database.execute("select 1 from sale where key = ?", [key]).fetchone()


def sell(key, order):
    with lock:
        was_new = is_new(key)
    if "race" in BUGS and was_new:
        with suppress(threading.BrokenBarrierError):
            rivals.wait(0.3)
    with lock:
        if not (was_new if "race" in BUGS else is_new(key)):
            return 200
        if "value" in BUGS:
            print("each costs", 12 // order.get("quantity", 1))
        database.execute("insert into sale (key) values (?)", [key])
    try:
        urllib.request.urlopen(os.environ["PUSH_URL"], b"{}").close()
    except OSError:
        if "dependency" in BUGS:
            raise
    return 201


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size and "disconnect" not in BUGS:
            return
        try:
            status = self.route(json.loads(body) if body and len(body) == size else {})
        except (OSError, ArithmeticError, LookupError) as error:
            print(f"{type(error).__name__}: {error}", flush=True)
            status = 500
        self.send_response(status)
        self.end_headers()

    def route(self, order):
        if self.path == "/sales":
            return sell(self.headers.get("Idempotency-Key"), order)
        if "order" in BUGS and self.path == "/address" and "/basket" not in seen:
            raise KeyError("basket")
        seen.add(self.path)
        return 200


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
