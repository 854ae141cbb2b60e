"""A target for tests, with one route for each way of behaving well or badly. Run as: app.py PORT."""

import base64
import gzip
import hashlib
import json
import os
import sqlite3
import sys
import threading
import time
import urllib.request
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

listeners = []
arrivals = threading.Barrier(2)


def sql(statement, *values):
    with closing(sqlite3.connect("app.db", timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


class Handler(BaseHTTPRequestHandler):
    """The first segment of the path names the method `on_NAME`; the query holds its arguments."""

    def route(self):
        url = urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(length)
        if len(self.body) < length:
            print(f"short body: {len(self.body)}", flush=True)
            return
        self.query = dict(parse_qsl(url.query))
        with suppress(BrokenPipeError, ConnectionResetError):
            getattr(self, f"on_{url.path.split('/')[1]}", lambda: self.answer(404, {}))()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = route

    def log_message(self, *args):
        pass

    def begin(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def answer(self, status, value, **headers):
        body = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.begin(status, Content_Length=len(body), **headers)
        self.wfile.write(body)

    def on_health(self):
        self.answer(200, {"pid": os.getpid(), "flavour": os.environ.get("FLAVOUR")})

    def on_echo(self):
        headers = {name.lower(): self.headers.get_all(name) for name in self.headers}
        body = self.body.decode("latin-1")
        self.answer(200, {"method": self.command, "path": self.path, "sent": headers, "body": body})

    def on_say(self):
        """Answers with the request's body, and with the status and headers in the query."""
        self.answer(int(self.query.pop("status", 200)), self.body or {}, **self.query)

    def on_items(self):
        """POST stores an item, once per Idempotency-Key in the fixed build. GET lists them in pages."""
        if self.command == "GET":
            size = int(self.query.get("size", 100))
            rows = sql("select * from item where id > ? limit ?", int(self.query.get("after", 0)), size + 1)
            return self.answer(200, {"items": rows[:size], "next": rows[size - 1]["id"] if rows[size:] else None})
        key = self.headers.get("Idempotency-Key")
        if os.environ.get("FLAVOUR") == "fixed" and (rows := sql("select * from item where key = ?", key)):
            return self.answer(201, rows[0])
        item = sql("insert into item values (null, ?, ?) returning *", key, self.body.decode())[0]
        for tell in list(listeners):
            with suppress(OSError):
                tell(json.dumps(item).encode())
        return self.answer(201, item)

    def on_later(self):
        threading.Timer(float(self.query["by"]), sql, ["insert into item values (null, null, 'late')"]).start()
        self.answer(202, {})

    def on_call(self):
        """Calls the dependency in the variable `to`, and swallows any error."""
        status = None
        try:
            url = os.environ[self.query.get("to", "PUSH_URL")] + self.query.get("path", "/")
            sent = None if "get" in self.query else self.body
            status = urllib.request.urlopen(url, sent, timeout=float(self.query.get("timeout", 30))).status
        except OSError as error:
            status = getattr(error, "code", None)
        self.answer(200, {"status": status})

    def on_meet(self):
        """200 only if another request arrives while this one waits."""
        try:
            arrivals.wait(float(self.query.get("wait", 20)))
            self.answer(200, {})
        except threading.BrokenBarrierError:
            self.answer(408, {})

    def on_events(self):
        listeners.append(lambda data: self.wfile.write(b": ping\r\nevent: item\r\ndata: %s\r\n\r\n" % data))
        self.begin(200, Content_Type="text/event-stream")
        while "flood" in self.query:
            self.wfile.write(b"data: x\n\n" * 100)
        if "close" not in self.query:
            self.rfile.read()

    def on_socket(self):
        def frame(data):
            self.wfile.write(bytes([0x81, len(data)]) + data)

        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        listeners.append(frame)
        self.protocol_version = "HTTP/1.1"
        self.begin(101, Upgrade="websocket", Connection="Upgrade", Sec_WebSocket_Accept=accept)
        while "close" not in self.query and (head := self.rfile.read(6)):
            frame(bytes(byte ^ head[2 + index % 4] for index, byte in enumerate(self.rfile.read(head[1] & 127))))

    def on_log(self):
        print(self.body.decode(), flush="buffered" not in self.query)
        self.answer(200, {})

    def on_zipped(self):
        self.answer(200, gzip.compress(b'"%s"' % (b"z" * int(self.query["size"]))), Content_Encoding="gzip")

    def on_hang(self):
        self.rfile.read()

    def on_drip(self):
        self.begin(200)
        while True:
            self.wfile.write(b"x")
            time.sleep(0.02)

    def on_endless(self):
        self.begin(200)
        while True:
            self.wfile.write(b"x" * 65536)

    def on_half(self):
        self.begin(200, Content_Length=10)
        self.wfile.write(b"12345")

    def on_exit(self):
        if "politely" in self.query:
            self.begin(200)  # With no length, the answer ends when the process does.
        print("giving up", flush=True)
        os._exit(3)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    sql("create table if not exists item (id integer primary key, key text, body text)")
    Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
