"""A real gateway on loopback sockets, and a real server for it to call."""

import http.client
import json
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import msgspec

from faultcap.runner.errors import WorkspaceError
from faultcap.runner.gateway import Answers, Gateway
from faultcap.runner.gateway.answers import FixtureIndex
from faultcap.runner.recorder import RUN, Activity, Recorder
from faultcap.spec.fixtures import Fixture
from faultcap.spec.journal import PhaseStarted
from faultcap.spec.recipe import Fault
from faultcap.spec.target import Target


def target_with(**dependencies):
    return msgspec.convert(
        {"format": 1, "name": "t", "builds": {"a": {}}, "start": ["true"], "dependencies": dependencies}, Target
    )


def fixture(output, *, tool="tool", **fields):
    typed = {"provenance": "analyst_fixture", "author": "qa-team", "basis": "Policy, revision 12"}
    called = {} if "args_hash" in fields else {"args": {}}
    return msgspec.convert({"tool": tool, "output": {"json": output}, **called, **typed, **fields}, Fixture)


def answering(*fixtures, target=None, **fields):
    return Answers(fixtures=FixtureIndex(fixtures, target), **fields)


def run_command(command, given, timeout):
    done = subprocess.run(command, input=given, capture_output=True, timeout=timeout)
    if done.returncode:
        raise WorkspaceError(f"it exited with {done.returncode}")
    return done.stdout


class Rig:
    def __init__(self, folder, dependencies, faults=(), answers=None, armed=True):
        self.target = target_with(**dependencies)
        self.recorder = Recorder()
        self.gateway = Gateway(
            self.target, self.recorder, Activity(), lambda name: socket.create_server(("127.0.0.1", 0)), folder, answers
        )
        self.gateway.start(self.gateway.values | {"vars.secret": "operator-only"}, run_command)
        if armed:
            self.arm(faults)

    def arm(self, faults=()):
        self.recorder.add(PhaseStarted(phase="steps"), RUN)
        self.gateway.arm(msgspec.convert(faults, list[Fault]))

    def address(self, tool="tool"):
        url = urlsplit(self.gateway.urls[tool] if tool else self.gateway.env["HTTP_PROXY"])
        return url.hostname, url.port

    def call(self, path="/", body=None, *, method=None, headers=None, tool="tool", timeout=60):
        """With no `tool`, through the proxy."""
        data = json.dumps(body) if isinstance(body, dict | list) else body
        with closing(http.client.HTTPConnection(*self.address(tool), timeout=timeout)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
            response = connection.getresponse()
            content = response.read()
        is_json = content and "json" in response.headers.get("content-type", "")
        return SimpleNamespace(
            status=response.status,
            headers=response.headers,
            body=content,
            json=json.loads(content) if is_json else None,
        )

    def events(self, kind):
        return [event for event in self.recorder.events if isinstance(event, kind)]


def eventually(condition, within=60):
    deadline = time.monotonic() + within
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


@contextmanager
def upstream():
    """A dependency that numbers its answers. `.seen` has each request; `.on_request` may return False to hang up."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            server.seen.append((self.command, self.path, body))
            self.close_connection = self.path.endswith("/last")
            if server.on_request() is False:
                self.close_connection = True
                return
            content = json.dumps({"n": len(server.seen)}).encode()
            self.send_response(302 if self.path.endswith("/moved") else 200)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.on_request = [], lambda: True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
