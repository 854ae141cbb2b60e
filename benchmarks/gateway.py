"""The latency that the gateway adds beside mitmdump's, and matching among 100,000 fixtures beside 1,000.

Latency: one keep-alive client sends the same JSON POST straight to a minimal server, to the gateway (a process of its
own, answering from a fixture and journalling the call) and through mitmdump, which answers from its server-replay
file. The three take turns, and what each adds is its median less the minimal server's. A second pair of figures has
both forward a GET to that server: the gateway as `live_readonly`, mitmdump as a reverse proxy.

Matching: the median time of a call that hits, and of one that misses and is given its nearest fixtures, in a gateway
that holds each number of fixtures; then the same two look-ups among sealed fixtures in an embedded store, each as the
first of its attempt, so that no cache answers.
"""

import argparse
import http.client
import itertools
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Thread

import django

from benchmarks.support import median_seconds, reference_venv, report
from faultcap.runner.gateway import Answers, Gateway
from faultcap.runner.gateway.answers import FixtureIndex
from faultcap.runner.recorder import Activity, Recorder
from faultcap.spec.fixtures import Args, Fixture
from faultcap.spec.target import Build, Dependency, Respond, Target

ANSWER = b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 18\r\n\r\n{"refund_days":30}'


def question(number: int) -> dict[str, object]:
    return {"order": f"order-{number}", "clauses": ["ships_in_2_days", "refund_within_30_days"]}


def fixture(number: int) -> Fixture:
    args = Args(method="POST", body=question(number))
    return Fixture(tool="tool", args=args, output=Respond(json={"refund_days": 30}), provenance="ai_fixture")


def minimal_server(door: socket.socket) -> None:
    def serve(connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream:
            length = 0
            for line in stream:
                if line.lower().startswith(b"content-length:"):
                    length = int(line[15:])
                elif line == b"\r\n":
                    stream.read(length)
                    connection.sendall(ANSWER)
                    length = 0

    while True:
        Thread(target=serve, args=(door.accept()[0],), daemon=True).start()


def gateway(door: socket.socket, dependency: Dependency, count: int) -> None:
    target = Target(format=1, name="bench", builds={"only": Build()}, start=["true"], dependencies={"tool": dependency})
    doors = {"tool": door, "": socket.create_server(("127.0.0.1", 0))}
    served = Gateway(
        target,
        Recorder(),
        Activity(),
        doors.__getitem__,
        Path(),
        Answers(fixtures=FixtureIndex(map(fixture, range(count)))),
    )
    served.start({}, lambda *_: b"")
    served.arm([])
    time.sleep(3600)


@contextmanager
def serving(serve: Callable[..., None], *arguments: object) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as door:
        process = multiprocessing.get_context("fork").Process(target=serve, args=(door, *arguments), daemon=True)
        process.start()
        try:
            yield door.getsockname()[1]
        finally:
            process.kill()


@contextmanager
def mitmdump(upstream: int, folder: str, *options: str) -> Iterator[int]:
    program = reference_venv("mitmproxy", "mitmproxy") / "mitmdump"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mode = f"reverse:http://127.0.0.1:{upstream}@127.0.0.1:{port}"
    command = [program, "-q", "--mode", mode, "--set", f"confdir={folder}", *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not listening(port):
                if process.poll() is not None:
                    sys.exit("mitmdump did not start")
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def caller(port: int, numbers: Iterator[int] | None, status: int = 200) -> Callable[[], None]:
    """Without `numbers` it sends a GET."""
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def call() -> None:
        body = json.dumps(question(next(numbers))).encode() if numbers else None
        connection.request("POST" if body else "GET", "/", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        response.read()
        if response.status != status:
            sys.exit(f"Port {port} answered {response.status}, not {status}.")

    call()
    return call


def latency(rounds: int) -> bool:
    met = True
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        direct = stack.enter_context(serving(minimal_server))
        with mitmdump(direct, folder, "-w", f"{folder}/flows") as port:
            caller(port, itertools.repeat(0))
        replay = ["-S", f"{folder}/flows", "--set", "server_replay_reuse=true", "--set", "server_replay_extra=404"]
        live = Dependency(effect="read", mode="live_readonly", url=f"http://127.0.0.1:{direct}")
        for label, dependency, options, numbers in [
            ("from a fixture", Dependency(effect="read", mode="pause_for_fixture"), replay, itertools.repeat(0)),
            ("forwarding", live, [], None),
        ]:
            with serving(gateway, dependency, 1) as ours, mitmdump(direct, folder, *options) as theirs:
                callers = [caller(port, numbers) for port in (direct, ours, theirs)]
                base, gateways, mitmdumps = median_seconds(*callers, rounds=rounds)
            report(f"The gateway adds, {label}", (gateways - base) * 1000, unit=" ms")
            report(f"mitmdump adds, {label}", (mitmdumps - base) * 1000, unit=" ms")
            met &= report(f"Gateway / mitmdump, {label}", (gateways - base) / (mitmdumps - base), at_most=0.333)
    return met


def matching(few: int, many: int, rounds: int) -> bool:
    dependency = Dependency(effect="read", mode="pause_for_fixture")
    with serving(gateway, dependency, few) as small, serving(gateway, dependency, many) as large:
        sizes = ((small, few), (large, many))
        hits = [caller(port, itertools.cycle(range(0, count, 7))) for port, count in sizes]
        among_few, among_many = median_seconds(*hits, rounds=rounds)
        met = report(f"A hit among {many:,} / among {few:,}", among_many / among_few, at_most=2)
        misses = [caller(port, itertools.count(count), 503) for port, count in sizes]
        among_few, among_many = median_seconds(*misses, rounds=rounds // 20)
        return report(f"A miss among {many:,} / among {few:,}", among_many / among_few, at_most=2) and met


def stored_matching(few: int, many: int, rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(FAULTCAP_HOME=home, DJANGO_SETTINGS_MODULE="faultcap_site.settings")
        django.setup()
        from projects.store import make_folders, migrate

        make_folders()
        migrate()
        (small_hit, small_miss), (large_hit, large_miss) = (look_ups(count) for count in (few, many))
        among_few, among_many = median_seconds(small_hit, large_hit, rounds=rounds)
        report(f"In a store, a hit among {many:,} takes", among_many * 1000, unit=" ms")
        met = report(f"In a store, a hit among {many:,} / among {few:,}", among_many / among_few, at_most=2)
        among_few, among_many = median_seconds(small_miss, large_miss, rounds=rounds // 20)
        return report(f"In a store, a miss among {many:,} / among {few:,}", among_many / among_few, at_most=2) and met


def look_ups(count: int) -> tuple[Callable[[], None], Callable[[], None]]:
    """A hit and a miss in a new project of `count` fixtures."""
    from django.db import transaction

    from capsules import vault
    from capsules.vault.lineage import batches
    from fixtures_app.fixtures.matching import StoredFixtures
    from fixtures_app.fixtures.models import ToolFixture, call_key, path_key
    from projects.actors.members import ensure_project

    project = ensure_project(f"bench-{count}")
    shared = {"project": project, "tool": "tool", "reach": "project", "created_by": project.operator()}
    shared |= {"provenance": "ai_fixture", "has_side_effects": False, "path_key": path_key(project, "tool", "/")}
    for batch in batches(map(fixture, range(count)), 5000):
        with transaction.atomic():
            sealed = vault.seal_many(project, [vault.Draft("fixture", one) for one in batch])
            ToolFixture.objects.bulk_create(
                ToolFixture(call_key=call_key(project, "tool", one.stated_hash), content=content, **shared)
                for one, content in zip(batch, sealed, strict=True)
            )
    numbers = itertools.cycle(range(0, count, 7))

    def hit() -> None:
        assert StoredFixtures(project, None, None).offers("tool", fixture(next(numbers)).stated_hash)

    def miss() -> None:
        source = StoredFixtures(project, None, None)
        assert not source.offers("tool", fixture(count).stated_hash)
        assert source.neighbours("tool", {"path": "/"})

    return hit, miss


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rounds, many = (200, 10_000) if parser.parse_args().quick else (3000, 100_000)
    return 0 if all([latency(rounds), matching(1000, many, rounds), stored_matching(1000, many, rounds)]) else 1


if __name__ == "__main__":
    sys.exit(main())
