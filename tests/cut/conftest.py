import json
import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from faultcap.runner.runner import Runner
from faultcap.spec.loading import load_target
from tests.databases.targets import tapped
from tests.support.engine import cli, write

LIBRARY = Path(__file__).with_name("library.py")


def library_target(folder, engine):
    run = ["${python}", str(LIBRARY)]
    database = {"engine": engine, "migrate": [[*run, "migrate"]]} | ({"path": "app.db"} if engine == "sqlite" else {})
    target = {
        "format": 1,
        "name": "library",
        "builds": {name: {"vars": {"version": number}} for number, name in enumerate(["faulty", "fixed", "later"], 1)},
        "databases": {"main": database},
        "env": {"DATABASE_URL": "${databases.main.url}", "VERSION": "${vars.version}"},
        "start": [*run, "${port}"],
        "seeds": {"sign_in": {"command": [*run, "sign_in", "${args.user}"]}},
    }
    return write(folder / f"{engine}.yaml", target)


def years_of_use():
    """Member 7 has two loans, book 60 was last lent at no desk, and 77 is new. Planted words begin with `Canary`."""
    members = [(n, f"'Canary{chr(97 + n % 26)} Quill'", f"'canary{n}@post.test'", 1 + (n == 1)) for n in range(1, 150)]
    loans = [(n, n + 10, n, "'2026-03-01'", "null" if n == 60 else "'Canarydesk'") for n in range(1, 130)]
    loans += [(200, 7, 120, "'2026-04-01'", "'Canarydesk'"), (201, 7, 121, "'2026-04-02'", "'Canarydesk'")]
    books = [(n, f"'Canarytale {n}'", "'2000-01-01'" if n == 77 else "'1999-12-31'") for n in range(1, 130)]
    for table, rows in (("member", members), ("book", books), ("loan", loans)):
        yield f"insert into {table} values " + ", ".join(f"({', '.join(map(str, row))})" for row in rows)


@pytest.fixture(scope="module")
def production(tmp_path_factory):
    """For each engine, a library that has been used. `change` runs SQL in it."""
    folder = tmp_path_factory.mktemp("production")

    @cache
    def of(engine):
        target = library_target(folder, engine)
        if engine == "sqlite":
            address, system = str(folder / "production.db"), None
            environment = os.environ | {"DATABASE_URL": f"sqlite:///{address}", "VERSION": "1"}
            subprocess.run([sys.executable, LIBRARY, "migrate"], env=environment, check=True)
            change = stack.enter_context(closing(sqlite3.connect(address, isolation_level=None))).execute
        else:
            system, recorder, port = stack.enter_context(tapped(Runner(load_target(target), "faulty", cache=folder)))
            server = system.databases.servers["main"]
            address, change = f"{server.scheme}://faultcap:faultcap@127.0.0.1:{port}/main", server.fetch
        for statement in years_of_use():
            change(statement)
        events = recorder.events if system else None
        return SimpleNamespace(target=target, address=address, change=change, system=system, events=events)

    with ExitStack() as stack:
        yield of


FAILURES = {"borrowed": ("member=7", "ValueError", "borrowed"), "desks": ("", "AttributeError", "<listcomp>")}
FAILURES["fee"] = ("book=77", "ZeroDivisionError", "fee")


def event_of(route, **changes):
    query, kind, function = FAILURES[route]
    frame = {
        "function": "desks" if route == "desks" and sys.version_info >= (3, 12) else function,
        "filename": "library.py",
    }
    return {
        "event_id": "a" * 32,
        "timestamp": "2026-05-01T09:00:00Z",
        "user": {"id": "1", "email": "canary1@post.test"},
        "request": {
            "method": "GET",
            "url": f"https://library.test/{route}",
            "query_string": query,
            "headers": {"Authorization": "[Filtered]"},
        },
        "exception": {"values": [{"type": kind, "value": "…", "stacktrace": {"frames": [frame]}}]},
        **changes,
    }


@pytest.fixture
def cut(tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTCAP_CACHE", str(tmp_path / "cache"))

    def run(source, report, *more, address=None):
        (tmp_path / "report.json").write_text(json.dumps(report))
        where = ["--target", source.target, "--from", address or source.address, "--out", tmp_path / "cases"]
        return cli("cut", tmp_path / "report.json", "--build", "faulty", *where, "--json", *more)

    return run
