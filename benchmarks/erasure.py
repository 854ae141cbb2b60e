"""Erasure and retention at 10,000 and 100,000 occurrences, on the embedded store.

The store is filled through intake's own sanitizing and grouping, with 2 KB reports. One in a hundred is about the
person who is erased, and nine in ten are past their retention period. At each size `faultcap erase` and
`faultcap retention` run on a copy of the home folder, as real processes; their time, less that of a command that
only opens the store, and their peak memory are taken. At the larger size both then run again while this process
posts reports to the API view as fast as it can, and that rate is set against the rate just before and just after.
An erasure is also left to one `faultcap worker` and to two, each time on a fresh copy.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import django

from benchmarks.support import FAULTCAP, report
from faultcap import seam
from faultcap.importers.types import Failure

PERSON = "ann.okafor@example.test"
ERASE = ("erase", "--project", "shop", "--subject", PERSON, "--yes")
RETENTION = ("retention",)
BATCH = 250
WORKERS_START_SECONDS = 6
chance = random.Random(1)


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    answer: Any


def payload(number: int) -> dict[str, Any]:
    frames = [
        {
            "file": f"shop/module_{chance.randrange(40)}.py",
            "line": chance.randrange(900),
            "at": chance.randbytes(30).hex(),
        }
        for _ in range(14)
    ]
    email = PERSON if number % 100 == 0 else f"buyer{number}@example.test"
    return {"user": {"email": email, "id": number}, "order": chance.randbytes(8).hex(), "exception": frames}


def fill(actor: Any, numbers: range) -> None:
    from investigations.anomalies.models import Channel
    from investigations.intake.arrivals import Sanitizers, arrival_of
    from investigations.intake.grouping import Batch

    sanitizers, old = Sanitizers(actor.project), numbers.start + len(numbers) * 0.9
    for first in numbers[::BATCH]:
        failures = [
            Failure(title=f"Checkout failed at step {n % 50}", fingerprint=[str(n % 50)], payload=payload(n))
            for n in range(first, min(first + BATCH, numbers.stop))
        ]
        with seam.pinned(seam.now() - timedelta(days=100 if first < old else 0)):
            Batch(actor, Channel.API).store([arrival_of(failure, "bench", sanitizers.new()) for failure in failures])


def command(home: Path, *words: str, meanwhile: Callable[[], object] | None = None) -> Measured:
    with tempfile.TemporaryFile() as out:
        began = time.perf_counter()
        environment = os.environ | {"FAULTCAP_HOME": str(home)}
        process = subprocess.Popen(
            [FAULTCAP, *words, "--json"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=subprocess.DEVNULL,
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG if meanwhile else 0))[0]:
            assert meanwhile
            meanwhile()
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        out.seek(0)
        answer = json.load(out)
    assert process.returncode == 0, answer
    return Measured(seconds, ended[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), answer)


def size_of(home: Path) -> int:
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())


def alone(home: Path, stored: int) -> tuple[dict[str, float], list[bool]]:
    """Each command's seconds, and whether each target was met."""
    from django.db import connections

    connections.close_all()
    opening = min(command(home, "keys", "show").seconds for _ in range(3))
    seconds, met = {}, []
    for name, words in (("erasure", ERASE), ("retention", RETENTION)):
        copy = Path(shutil.copytree(home, home.with_name("copy")))
        done = command(copy, *words)
        counts = done.answer["receipt"]["counts"] if words is ERASE else done.answer["projects"]["shop"]
        assert counts["occurrence"] == stored * (1 if words is ERASE else 90) // 100, counts
        seconds[name] = done.seconds - opening
        report(f"{name} at {stored:,}", seconds[name], unit=" s")
        met.append(report(f"{name} at {stored:,}, peak memory", done.megabytes, at_most=300, unit=" MB"))
        if words is RETENTION:
            shrunk = 100 * (1 - size_of(copy) / size_of(home))
            met.append(report(f"home folder at {stored:,}, shrunk when 90% expires", shrunk, at_least=80, unit="%"))
        shutil.rmtree(copy)
    return seconds, met


def by_workers(home: Path, workers: int) -> float:
    """Seconds from asking for an erasure to its receipt."""
    from django.db import connections

    from capsules.jobs.models import Schedule
    from capsules.jobs.registry import PERIODIC

    # Or the workers would begin by expiring nine in ten of what is to be searched.
    for name in PERIODIC:
        Schedule.objects.update_or_create(name=name, defaults={"began_at": seam.now(), "succeeded_at": seam.now()})
    connections.close_all()
    copy = Path(shutil.copytree(home, home.with_name("copy")))
    environment = os.environ | {"FAULTCAP_HOME": str(copy)}
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, copy)
        for _ in range(workers):
            words = [FAULTCAP, "worker", "--queue", "upkeep"]
            worker = stack.enter_context(subprocess.Popen(words, env=environment, stderr=subprocess.DEVNULL))
            stack.callback(worker.terminate)
        return float(subprocess.check_output([sys.executable, "-m", "benchmarks.erasure", "--ask"], env=environment))


def ask_workers() -> float:
    from capsules.lifecycle.erasure import services
    from investigations.anomalies.models import Occurrence
    from projects.models import Project

    time.sleep(WORKERS_START_SECONDS)
    began = time.perf_counter()
    erasure = services.begin(services.describe(actor=Project.objects.get().operator(), subjects=[PERSON]))
    while not erasure.receipt:
        assert not erasure.job.error, erasure.job.error
        time.sleep(0.2)
        erasure.refresh_from_db()
    seconds = time.perf_counter() - began
    assert erasure.receipt["counts"]["occurrence"] * 99 == Occurrence.objects.count()
    return seconds


def beside_intake(home: Path, token: str, words: tuple[str, ...]) -> float:
    """Intake's rate while the command runs, as a share of its usual rate."""
    from django.test import Client

    client, sent = Client(headers={"Authorization": f"Bearer {token}"}, SERVER_NAME="127.0.0.1"), 0

    def send() -> None:
        nonlocal sent
        sent += 1
        body = {"title": "Checkout failed", "source": "bench", "payload": payload(100 * sent + 1)}
        answer = client.post("/api/v1/projects/shop/anomalies", body, content_type="application/json")
        assert answer.status_code == 201, answer.content

    def usual() -> float:
        began = time.perf_counter()
        for _ in range(400):
            send()
        return 400 / (time.perf_counter() - began)

    send()
    before, first = usual(), sent
    seconds = command(home, *words, meanwhile=send).seconds
    during = (sent - first) / seconds
    return during / ((before + usual()) / 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="2,500 and 5,000 occurrences")
    parser.add_argument("--ask", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "faultcap_site.settings"
    if args.ask:
        django.setup()
        print(ask_workers())
        return 0
    small, large = (2_500, 5_000) if args.quick else (10_000, 100_000)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        os.environ["FAULTCAP_HOME"] = str(home)
        django.setup()
        from projects.actors.tokens import actor_for_token

        token = command(home, "token", "create", "--project", "shop", "--role", "reporter").answer["token"]
        fill(actor_for_token(token), range(small))
        at_small, met_small = alone(home, small)
        fill(actor_for_token(token), range(small, large))
        at_large, met_large = alone(home, large)
        met = met_small + met_large
        one, two = by_workers(home, 1), by_workers(home, 2)
        report(f"erasure at {large:,} by one worker", one, unit=" s")
        met.append(report("two workers against one", one / two, at_least=1.5, unit="x"))
        for name, words in (("erasure", ERASE), ("retention", RETENTION)):
            growth = at_large[name] / at_small[name]
            met.append(report(f"{name} time, {large:,} against {small:,}", growth, at_most=large / small, unit="x"))
            met.append(report(f"intake during {name}", beside_intake(home, token, words), at_least=0.5, unit="x"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
