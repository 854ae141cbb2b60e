"""A target that does what each request tells it to. It keeps notes in SQLite."""

import contextlib
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

CODE = "first"


def note(text, database="notes.db"):
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("create table if not exists note (id integer primary key, text)")
        connection.execute("insert into note (text) values (?)", [text])
        return [row[0] for row in connection.execute("select text from note")]


def about():
    return {"code": CODE, "uid": os.geteuid(), "env": dict(os.environ), "cwd": str(Path.cwd())}


def read(path):
    return Path(path).read_text()


def write(path, text):
    Path(path).write_text(text)


def append_at(pointer):
    """Writes to the absolute path that a file holds, as an application does with a stored upload folder."""
    path = Path(read(pointer))
    with path.open("a") as file:
        file.write("x")
    return path.read_text()


def dial(host, port):
    with contextlib.suppress(OSError), socket.create_connection((host, port), 5):
        return "connected"
    return "swallowed"


def serve_itself():
    """Tries a port of its own before it listens there, as a server does that waits for its helper."""
    with socket.socket() as inner:
        inner.bind(("127.0.0.1", 0))
        first = dial(*inner.getsockname())
        inner.listen()
        return [first, dial(*inner.getsockname()), socket.getfqdn() != ""]


def call(url):
    port = int(url.rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        return connection.makefile().readline().split()[1]


def call_securely(host):
    """Ignores the proxy variables, as Node's and Java's clients do."""
    import http.client

    connection = http.client.HTTPSConnection(host, timeout=30)
    connection.request("POST", "/charges", "{}")
    return connection.getresponse().status


def call_stored(path):
    return call(read(path))


def call_when_stopped(url):
    AT_STOP.append(url)


def run(arguments):
    return subprocess.run(arguments, capture_output=True).returncode


def daemon(mark):
    subprocess.run(
        ["sh", "-c", '"$0" -ISc "import time; time.sleep(600)" "$1" &', sys.executable, mark], start_new_session=True
    )


def hang(flag=None):
    if flag:
        write(flag, "")
    time.sleep(600)


def leave(code):
    print("last words", flush=True)
    os._exit(code)


def shout(lines):
    for number in range(lines):
        print(f"line {number} " + "." * 100)
    sys.stdout.flush()


class Handler(StreamRequestHandler):
    def handle(self):
        while line := self.rfile.readline():
            headers = dict(each.lower().split(b":", 1) for each in iter(self.rfile.readline, b"\r\n"))
            arguments = json.loads(self.rfile.read(int(headers.get(b"content-length", 0))) or "{}")
            name = line.split()[1][1:].decode()
            if name == "endless":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                while True:
                    self.wfile.write(b"x" * 65536)
            try:
                status, body = 200, json.dumps(globals()[name](**arguments))
            except Exception as error:
                status, body = 500, json.dumps(type(error).__name__)
            self.wfile.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


def stop(*_):
    for url in AT_STOP:
        call(url)
    write("stopped", "cleanly")
    os._exit(0)


if __name__ == "__main__":
    AT_STOP = []
    signal.signal(signal.SIGTERM, stop)
    ThreadingTCPServer.allow_reuse_address = True
    server = ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("puppet is up", flush=True)
    server.serve_forever()
