"""Sends 20,000 reports and 200 runs to the scaled profile while its processes are killed and its broker restarts.

Two web servers and two workers share PostgreSQL, Redis and S3. Every few seconds one of them, or the broker, gets
SIGKILL and is started again. Clients send each request under an Idempotency-Key until some server acknowledges it. At
the end every occurrence is decrypted and counted, each run's results are counted in the ledger, and `verify --deep`
runs.
"""

import argparse
import itertools
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import msgspec
import requests

from benchmarks.cluster import PROJECT, Cluster, Store, cluster, open_here
from benchmarks.support import EXAMPLES, report
from faultcap.spec.loading import load_recipe
from tests.support.services import free_ports
from tests.support.serving import Service, eventually

OUTCOMES = {"faulty": "assertion_failed", "fixed": "passed"}
PATIENCE_SECONDS = 600


class Client:
    def __init__(self, ports: list[int], token: str) -> None:
        self._ports = itertools.cycle(ports)
        self._token = token
        self.retries = 0

    def post(self, route: str, key: str, body: Any) -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Idempotency-Key": key}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            url = f"http://127.0.0.1:{next(self._ports)}/api/v1/projects/{PROJECT}/{route}"
            try:
                answer = requests.post(url, json=body, headers=headers, timeout=60)
                if answer.ok:
                    return answer.json()
                if answer.status_code not in (409, 429, 503):
                    raise SystemExit(f"{route} answered {answer.status_code}: {answer.text}")
            except requests.RequestException:
                time.sleep(0.02)
            self.retries += 1
        raise SystemExit(f"{key} was not acknowledged in {PATIENCE_SECONDS} s.")


class Chaos(threading.Thread):
    def __init__(self, place: Cluster, starters: dict[str, Callable[[], Service]], pause: float) -> None:
        super().__init__()
        self._place, self._starters, self._pause = place, starters, pause
        self._services = {name: start() for name, start in starters.items()}
        self.over = threading.Event()
        self.kills: Counter[str] = Counter()

    def run(self) -> None:
        chance, victims = random.Random(1), [*self._starters, "broker"]
        while True:
            for name in chance.sample(victims, len(victims)):
                if self.over.wait(self._pause):
                    return
                self.kills[name.partition("-")[0]] += 1
                if name == "broker":
                    self._place.restart_broker()
                else:
                    self._services[name].kill()
                    self._services[name] = self._starters[name]()


def send_all(client: Client, reports: int, runs: int) -> dict[str, str]:
    """The outcome that each acknowledged run should have."""
    recipe = msgspec.to_builtins(load_recipe(EXAMPLES / "chat" / "recipe.yaml"))
    expected = {}

    def send(number: int) -> None:
        body = {"title": f"Checkout failed at step {number % 97}", "source": "soak", "payload": {"number": number}}
        client.post("anomalies", f"report-{number}", body)
        index, rest = divmod(number, reports // runs)
        if rest == 0 and index < runs:
            build = list(OUTCOMES)[index % 2]
            run = client.post("runs", f"run-{index}", {"target": "chat", "build": build, "recipe": recipe})
            expected[run["id"]] = OUTCOMES[build]

    with ThreadPoolExecutor(6) as senders:
        list(senders.map(send, range(reports)))
    return expected


def audit(store: Store, reports: int, expected: dict[str, str]) -> bool:
    from django.db.models import Sum

    from capsules import vault
    from capsules.ledger.models import LedgerEntry
    from capsules.runs.models import Run
    from investigations.anomalies.models import Anomaly, Occurrence

    contents = [occurrence.content for occurrence in Occurrence.objects.select_related("content")]
    stored = Counter(details["payload"]["number"] for details in vault.unseal_many(contents).values())
    counted = Anomaly.objects.aggregate(total=Sum("count"))["total"]
    outcomes = {str(run_id): outcome for run_id, outcome in Run.objects.values_list("id", "outcome")}
    results = Counter(LedgerEntry.objects.filter(action="run.finished").values_list("object_id", flat=True))
    figures = {
        "Reports lost": sum(number not in stored for number in range(reports)),
        "Reports stored more than once": sum(count > 1 for count in stored.values()),
        "Error in the anomalies' counts": abs(counted - reports),
        "Runs made beyond those acknowledged": len(outcomes.keys() - expected.keys()),
        "Runs without exactly one result": sum(results[run] != 1 for run in expected),
        "Runs with the wrong outcome": sum(outcomes.get(run) != outcome for run, outcome in expected.items()),
    }
    met = [report(label, figure, at_most=0) for label, figure in figures.items()]
    store.faultcap("verify", "--deep")
    print("The ledger and every journal verify.")
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twentieth of the work")
    reports, runs = (1_000, 10) if parser.parse_args().quick else (20_000, 200)
    with cluster() as place:
        store = place.new_store("soak", FAULTCAP_LEASE_SECONDS="10")
        ports = free_ports(2)
        client = Client(ports, store.token())
        store.faultcap("target", "add", EXAMPLES / "chat" / "target.yaml", "--project", PROJECT)
        open_here(store)
        from capsules.jobs.models import Job

        starters: dict[str, Callable[[], Service]] = {
            f"web-{port}": partial(store.web, f"web-{port}", port) for port in ports
        }
        starters |= {name: partial(store.worker, name, 1) for name in ("worker-1", "worker-2")}
        chaos, began = Chaos(place, starters, pause=6), time.monotonic()
        chaos.start()
        try:
            expected = send_all(client, reports, runs)
            unfinished = Job.objects.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING])
            eventually(lambda: not unfinished.exists(), PATIENCE_SECONDS * 3)
        finally:
            chaos.over.set()
            chaos.join()
        print(f"{reports:,} reports and {len(expected)} runs in {time.monotonic() - began:.0f} s")
        print(f"Kills: {dict(chaos.kills)}. Requests sent again: {client.retries:,}.")
        print(f"Jobs that took more than one attempt: {Job.objects.filter(attempts__gt=1).count()}")
        return 0 if audit(store, reports, expected) else 1


if __name__ == "__main__":
    sys.exit(main())
