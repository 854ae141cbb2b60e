"""Sentry events stored a second, against Bugsink.

Both servers run on SQLite with two web processes, and get the same envelopes from four connections. An event counts
once it is fully stored: for Faultcap that is its 200, which comes after sanitizing, sealing and the commit; for Bugsink
it is the row that its digest worker writes. The two take turns, and each figure is the median round. Events fall into
20 groups, and each has its own user, token and order.
"""

import argparse
import http.client
import json
import os
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.support import FAULTCAP, reference_venv, report

CONNECTIONS = 4
TARGETS = {2_000: 3, 50_000: 2}
BUGSINK_SETTINGS = """
BUGSINK["PHONEHOME"] = False
from bugsink.app_settings import DEFAULTS
BUGSINK.update({name: 10**9 for name in DEFAULTS if name.startswith("MAX_EVENTS_")})
SECURE_PROXY_SSL_HEADER = None
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = USE_X_REAL_IP = False
"""
BUGSINK_PROJECT = """
from projects.models import Project
from teams.models import Team
project = Project.objects.create(name="shop", team=Team.objects.create(name="qa"), retention_max_event_count=10**9)
print(project.id, project.sentry_key.hex)
"""


@dataclass
class Server:
    port: int
    project: str
    key: str
    stored: Callable[[], int]

    def send(self, envelope: bytes) -> None:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            headers = {"X-Sentry-Auth": f"Sentry sentry_version=7, sentry_key={self.key}"}
            connection.request("POST", f"/api/{self.project}/envelope/", envelope, headers)
            answer = connection.getresponse()
            if answer.status != 200:
                raise RuntimeError(f"{answer.status}: {answer.read()[:300]!r}")

    def rate(self, envelopes: list[bytes]) -> float:
        wanted, started = self.stored() + len(envelopes), time.perf_counter()
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(self.send, envelopes))
        wait_until(lambda: self.stored() >= wanted)
        return len(envelopes) / (time.perf_counter() - started)


def envelope(number: int, size: int) -> bytes:
    event_id, frames = uuid.uuid4().hex, []
    event = {
        "event_id": event_id,
        "timestamp": datetime.now(UTC).isoformat(),
        "platform": "python",
        "level": "error",
        "transaction": "/checkout",
        "environment": "production",
        "user": {"id": str(4000 + number), "email": f"buyer{number}@example.test", "ip_address": "203.0.113.7"},
        "tags": {"order": f"ord-{number}", "region": "eu"},
        "request": {
            "method": "POST",
            "url": "https://shop.example.test/checkout",
            "headers": {"Authorization": f"Bearer {uuid.uuid4().hex}", "User-Agent": "Mozilla/5.0"},
        },
        "exception": {
            "values": [
                {"type": f"Cart{chr(65 + number % 20)}Error", "value": "no total", "stacktrace": {"frames": frames}}
            ]
        },
    }
    room = size - len(json.dumps(event))
    while room > 0:
        frames.append(frame(len(frames), number))
        room -= len(json.dumps(frames[-1]))
    return "\n".join(map(json.dumps, ({"event_id": event_id}, {"type": "event"}, event))).encode()


def frame(depth: int, number: int) -> dict[str, object]:
    lines = [f"    subtotal_{depth}_{line} = cart.price_of(items[{line}], currency)" for line in range(7)]
    return {
        "filename": f"shop/layer_{depth}.py",
        "function": f"step_{depth}",
        "lineno": 10 + depth,
        "in_app": True,
        "pre_context": lines[:3],
        "context_line": lines[3],
        "post_context": lines[4:],
        "vars": {"cart": f"<Cart {number}-{depth}>", "currency": "'EUR'", "attempt": str(depth)},
    }


def wait_until(done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


def first_value(database: Path, query: str) -> int:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return connection.execute(query).fetchone()[0]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command: list[object], folder: Path, env: dict[str, str]) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command)), cwd=folder, env=env, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.terminate()


def output(command: list[object], folder: Path, env: dict[str, str]) -> str:
    return subprocess.check_output(list(map(str, command)), cwd=folder, env=env, text=True)


def start_faultcap(stack: ExitStack, folder: Path) -> Server:
    env, port = os.environ | {"FAULTCAP_HOME": str(folder / "home")}, free_port()
    made = output([FAULTCAP, "token", "create", "--project", "shop", "--role", "reporter", "--json"], folder, env)
    stack.enter_context(running([FAULTCAP, "serve", "--port", port, "--web-processes", 2], folder, env))
    database = folder / "home" / "store.sqlite3"
    number = first_value(database, "select number from projects_project where slug = 'shop'")
    count = "select count(*) from investigations_occurrence"
    return Server(port, str(number), json.loads(made)["token"], lambda: first_value(database, count))


def start_bugsink(stack: ExitStack, folder: Path) -> Server:
    programs, port = reference_venv("bugsink", "bugsink==2.6.2"), free_port()
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "bugsink_conf", "PYTHONPATH": str(folder)}
    create = [programs / "bugsink-create-conf", "--template=singleserver", "--host=127.0.0.1", f"--base-dir={folder}"]
    output(create, folder, env)
    with (folder / "bugsink_conf.py").open("a") as settings:
        settings.write(BUGSINK_SETTINGS)
    manage = programs / "bugsink-manage"
    output([manage, "migrate"], folder, env)
    output([manage, "migrate", "snappea", "--database=snappea"], folder, env)
    project, key = output([manage, "shell", "-c", BUGSINK_PROJECT], folder, env).split()[-2:]
    web = [programs / "gunicorn", "--workers=2", f"--bind=127.0.0.1:{port}", "--timeout=300", "bugsink.wsgi"]
    stack.enter_context(running(web, folder, env))
    stack.enter_context(running([programs / "bugsink-runsnappea"], folder, env))
    return Server(port, project, key, lambda: first_value(folder / "db.sqlite3", "select count(*) from events_event"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    events, rounds = (40, 1) if parser.parse_args().quick else (300, 3)
    met = []
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        servers = [start_faultcap(stack, Path(scratch)), start_bugsink(stack, Path(scratch))]
        wait_until(lambda: all(listening(server.port) for server in servers))
        for server in servers:
            server.rate([envelope(number, 2_000) for number in range(20)])
        for size, target in TARGETS.items():
            batches = [[envelope(number, size) for number in range(events)] for _ in range(rounds)]
            rates = [[server.rate(batch) for server in servers] for batch in batches]
            ours, theirs = map(statistics.median, zip(*rates, strict=True))
            report(f"{size // 1000} KB events, Faultcap", ours, unit=" a second")
            report(f"{size // 1000} KB events, Bugsink", theirs, unit=" a second")
            met.append(report(f"{size // 1000} KB events, times Bugsink's rate", ours / theirs, at_least=target))
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
