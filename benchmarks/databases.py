"""What the tap, forced orders and a long run of statements cost, on examples/wagtail.

Tap: the page listing of one workspace, from two servers that take turns. One goes through the tap, with its statements
journalled; the other straight to the database's own socket. Orders: the copy race on both builds. A cold run makes its
base and plays one order. Statements: `faultcap run` on a target that sends that many.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from msgspec.structs import replace

from benchmarks.run_overhead import finish
from benchmarks.support import EXAMPLES, FAULTCAP, median_seconds, report
from faultcap.orders import each_order, player
from faultcap.runner.runner import Runner
from faultcap.runner.state.bases import NoBases
from faultcap.spec.files import documents
from faultcap.spec.journal import StatementRan
from faultcap.spec.loading import load_recipe, load_target
from faultcap.spec.target import Ready, Service

WAGTAIL = load_target(EXAMPLES / "wagtail")
RACE = load_recipe(EXAMPLES / "wagtail" / "recipe.yaml")
CHATTY = """
import http.server, os, sys, psycopg
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with psycopg.connect(os.environ["URL"], autocommit=True) as database:
            database.execute("create table item (id int primary key, name text)")
            for n in range(int(self.path[1:]) // 2):
                database.execute("insert into item values (%s, %s) on conflict do nothing", [n % 100, f"item {n}"])
                database.execute(f"select name from item where id = {n}")
        self.send_response(204), self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def tap(rounds: int) -> bool:
    *command, _ = WAGTAIL.target.start
    direct = ["env", "PGHOST=${workspace}/.faultcap-databases/main", "PGPORT=5432", *command]
    service = Service(start=[*direct, "127.0.0.1:${services.direct.port}"], late=True, ready=Ready(within="2m"))
    target = replace(WAGTAIL, target=replace(WAGTAIL.target, services={"direct": service}))
    with Runner(target, "treebeard-5.3").workspace(RACE) as (system, run):
        system.services.create()
        system.services.migrate()
        system.run_seed("first_page", {})
        session = system.run_seed("sign_in", {"args.user": 1})["cookies"]["sessionid"]
        system.services.start()
        system.arm([])
        network = system.workspace.network

        def get(port_name: str) -> None:
            connection = HTTPConnection("127.0.0.1")
            connection.sock = network.connect(network.ports[port_name], 30)
            connection.request("GET", "/admin/pages/2/", headers={"Cookie": f"sessionid={session}"})
            answer = connection.getresponse()
            assert (answer.status, b"Editorial" in answer.read()) == (200, True)
            connection.close()

        contenders = partial(get, "port"), partial(get, "services.direct.port")
        median_seconds(*contenders, rounds=8)
        ours, theirs = median_seconds(*contenders, rounds=rounds)
        each = sum(isinstance(event, StatementRan) for event in run.recorder.events) // (rounds + 8)
    print(f"A page of {each} statements: {ours * 1000:.1f} ms through the tap, {theirs * 1000:.1f} ms direct")
    return report("A request through the tap over a direct one", ours / theirs, at_most=1.15, unit="x")


def orders() -> bool:
    runner = Runner(WAGTAIL, "treebeard-4.8", bases=NoBases())
    runner.base_for(replace(RACE, setup=[]))  # Installing is not part of a run.
    moments, first = [time.perf_counter()], 0
    for number, tried in enumerate(each_order(player(runner), RACE), 1):
        moments.append(time.perf_counter())
        if tried.outcome == "assertion_failed":
            first = number
            break
    cold, further = moments[1] - moments[0], (moments[-1] - moments[1]) / (len(moments) - 2)
    print(f"A cold run {cold:.1f} s, a further order {further:.1f} s")
    outcomes = [tried.outcome for tried in each_order(player(Runner(WAGTAIL, "treebeard-5.3")), RACE)]
    assert set(outcomes) == {"passed"}, outcomes
    return all(
        [
            report("Orders to the first failure", first or float("inf"), at_most=10),
            report("Orders for a pass, over the 118 statements", len(outcomes) / 118, at_most=0.5, unit="x"),
            report("A further order over a cold run", further / cold, at_most=1 / 3, unit="x"),
        ]
    )


def statements(folder: Path) -> bool:
    target = {
        "format": 1,
        "name": "chatty",
        "builds": {"only": {}},
        "databases": {"main": {"engine": "postgres"}},
        "env": {"URL": "${databases.main.url}"},
        "start": ["${python}", "-c", CHATTY, "${port}"],
    }
    (folder / "target.yaml").write_text(documents.dump(target))
    times, peak = [], 0
    for count in (10_000, 100_000):
        steps = [{"id": "work", "request": {"path": f"/{count}"}, "timeout": "10m"}]
        reads = {"id": "reads", "observe": "size(statements.main.filter(s, s.kind == 'read'))", "equals": count // 2}
        (folder / "recipe.yaml").write_text(documents.dump({"format": 1, "steps": steps, "assertions": [reads]}))
        began = time.perf_counter()
        peak = finish([FAULTCAP, "run", str(folder / "recipe.yaml"), "--target", str(folder), "--build", "only"], 0)
        times.append(time.perf_counter() - began)
    print(f"10,000 statements {times[0]:.1f} s, 100,000 {times[1]:.1f} s")
    linear = report("100,000 statements over 10,000", times[1] / times[0], at_most=10, unit="x")
    return report("100,000 statements, peak memory", peak / 1e6, at_most=300, unit=" MB") and linear


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tap", "orders", "statements"])
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        parts = {"tap": partial(tap, 150), "orders": orders, "statements": partial(statements, Path(folder))}
        return 0 if all([part() for name, part in parts.items() if only in (name, None)]) else 1  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
