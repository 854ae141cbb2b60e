"""Sends reports and runs to the scaled profile, beside admissions, retention and erasure, while its parts are killed.

Two web servers and two workers share PostgreSQL (with fsync), Redis and S3. Every few seconds one of them, the broker
or PostgreSQL gets SIGKILL and is started again. Clients send each request until some server acknowledges it. At the end
every occurrence is decrypted and counted, each run's results are counted in the ledger, and `verify --deep` runs.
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
from datetime import timedelta
from functools import partial
from typing import Any

import msgspec
import requests

from benchmarks.cluster import PROJECT, Cluster, Store, cluster, open_here
from benchmarks.support import EXAMPLES, report
from faultcap import seam
from faultcap.spec.loading import load_recipe
from tests.support.services import free_ports
from tests.support.serving import Service, eventually

OUTCOMES = {"faulty": "assertion_failed", "fixed": "passed"}
PATIENCE_SECONDS = 600
FEWEST_TURNS = 8


class Client:
    def __init__(self, ports: list[int], token: str) -> None:
        self._ports = itertools.cycle(ports)
        self._token = token
        self.retries = 0

    def post(self, route: str, key: str, body: Any, may_be_gone: bool = False) -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Idempotency-Key": key}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            url = f"http://127.0.0.1:{next(self._ports)}/api/v1/projects/{PROJECT}/{route}"
            try:
                answer = requests.post(url, json=body, headers=headers, timeout=60)
                if answer.ok:
                    return answer.json()
                if may_be_gone and (answer.status_code in (404, 410) or "subject_suppressed" in answer.text):
                    return None
                if answer.status_code not in (409, 429, 503):
                    raise SystemExit(f"{route} answered {answer.status_code}: {answer.text}")
            except requests.RequestException:
                time.sleep(0.02)
            self.retries += 1
        raise SystemExit(f"{key or route} was not acknowledged in {PATIENCE_SECONDS} s.")


class Chaos:
    def __init__(self, place: Cluster, starters: dict[str, Callable[[], Service]], pause: float) -> None:
        self._place, self._starters, self._pause = place, starters, pause
        self._services = {name: start() for name, start in starters.items()}
        self.over = threading.Event()
        self.kills: Counter[str] = Counter()

    def run(self) -> None:
        chance, victims = random.Random(1), [*self._starters, "broker", "postgresql"]
        while True:
            for name in chance.sample(victims, len(victims)):
                if self.over.wait(self._pause):
                    return
                self.kills[name.partition("-")[0]] += 1
                if name == "broker":
                    self._place.restart_broker()
                elif name == "postgresql":
                    self._place.postgresql.crash()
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


def report_about(client: Client, kind: str, number: int) -> str:
    """Gives the anomaly of a report that is to expire, or to be erased."""
    name = f"{kind}-{number}"
    body = {"title": "Parcel lost", "source": kind, "fingerprint": [name], "payload": {"email": f"{name}@example.test"}}
    return str(client.post("anomalies", name, body)["id"])


def age(seconds_apart: float) -> None:
    """Makes the occurrences so far fall due one after another."""
    from capsules.vault.kinds import KINDS
    from capsules.vault.models import Sealed

    due_now = seam.now() - timedelta(days=KINDS["occurrence"].days or 0)
    for number, sealed in enumerate(Sealed.objects.filter(kind="occurrence").order_by("created_at")):
        Sealed.objects.filter(pk=sealed.pk).update(created_at=due_now + timedelta(seconds=number * seconds_apart))


def govern(client: Client, old: list[str], pause: float, sent_all: threading.Event) -> int:
    """Each turn admits two anomalies at the moment when retention takes one and an erasure the other.

    An erasure searches the whole store, so a turn waits for the last one's. Gives the number of turns.
    """
    with ThreadPoolExecutor(4) as senders:
        for turn, expiring in enumerate(old):
            time.sleep(pause)
            while not sent_all.is_set() and not has_no_work(kind="erasure"):
                time.sleep(1)
            if sent_all.is_set() and turn >= FEWEST_TURNS:
                return turn
            doomed = report_about(client, "erased", turn)
            # No keys: doing any of these twice is harmless, and a killed server can leave a key in use.
            sent = [
                senders.submit(client.post, "retention/runs", "", {}),
                senders.submit(client.post, "erasures", "", {"subjects": [f"erased-{turn}@example.test"]}),
                *(senders.submit(client.post, f"anomalies/{each}/admit", "", {}, True) for each in (expiring, doomed)),
            ]
            for each in sent:
                each.result()
    return len(old)


def audit(store: Store, reports: int, expected: dict[str, str], turns: int, deadlocks: int) -> bool:
    from django.db.models import Sum

    from capsules import vault
    from capsules.ledger.models import LedgerEntry
    from capsules.lifecycle.erasure.models import Erasure
    from capsules.runs.models import Run
    from investigations.anomalies.models import Anomaly, Occurrence

    contents = [occurrence.content for occurrence in Occurrence.objects.select_related("content")]
    payloads = [details["payload"] for details in vault.unseal_many(contents).values()]
    stored = Counter(payload["number"] for payload in payloads if "number" in payload)
    receipts = [receipt for receipt in Erasure.objects.values_list("receipt", flat=True) if receipt]
    counted = Anomaly.objects.filter(id__in=Occurrence.objects.values("anomaly")).aggregate(total=Sum("count"))["total"]
    outcomes = {str(run_id): outcome for run_id, outcome in Run.objects.values_list("id", "outcome")}
    results = Counter(LedgerEntry.objects.filter(action="run.finished").values_list("object_id", flat=True))
    figures = {
        "Reports lost": sum(number not in stored for number in range(reports)),
        "Reports stored more than once": sum(count > 1 for count in stored.values()),
        "Error in the anomalies' counts": abs(counted - reports),
        "Reports left that should have expired or been erased": len(payloads) - stored.total(),
        "Erasures without a receipt": Erasure.objects.count() - len(receipts),
        "People whose erasure found nothing": max(turns - sum(receipt["total"] > 0 for receipt in receipts), 0),
        "Deadlocks": deadlocks,
        "Runs made beyond those acknowledged": len(outcomes.keys() - expected.keys()),
        "Runs without exactly one result": sum(results[run] != 1 for run in expected),
        "Runs with the wrong outcome": sum(outcomes.get(run) != outcome for run, outcome in expected.items()),
    }
    met = [report(label, figure, at_most=0) for label, figure in figures.items()]
    store.faultcap("verify", "--deep")
    print("The ledger and every journal verify.")
    return all(met)


def has_no_work(**which: str) -> bool:
    from django.db import DatabaseError, connections

    from capsules.jobs.models import Job

    try:
        return not Job.objects.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING], **which).exists()
    except DatabaseError:
        return False
    finally:
        connections.close_all()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=20_000, help="with one run for each 100 (default: %(default)s)")
    parser.add_argument("--quick", dest="reports", action="store_const", const=1_000, help="about two minutes")
    reports = max(parser.parse_args().reports, 200)
    runs, turns, pause = reports // 100, max(reports // 500, FEWEST_TURNS), 5
    with cluster(fsync=True) as place:
        store = place.new_store("soak", FAULTCAP_LEASE_SECONDS="10")
        ports = free_ports(2)
        client = Client(ports, store.token())
        store.faultcap("target", "add", EXAMPLES / "chat" / "target.yaml", "--project", PROJECT)
        open_here(store)
        from capsules.jobs.models import Job
        from investigations.workflow.models import Investigation

        starters: dict[str, Callable[[], Service]] = {
            f"web-{port}": partial(store.web, f"web-{port}", port) for port in ports
        }
        starters |= {name: partial(store.worker, name, 1) for name in ("worker-1", "worker-2")}
        chaos, began = Chaos(place, starters, pause=6), time.monotonic()
        old = [report_about(client, "expired", turn) for turn in range(turns)]
        age(pause)
        with ThreadPoolExecutor(2) as threads:
            sent_all = threading.Event()
            killing, governing = threads.submit(chaos.run), threads.submit(govern, client, old, pause, sent_all)
            try:
                expected = send_all(client, reports, runs)
                sent_all.set()
                eventually(lambda: killing.done() or (chaos.kills["postgresql"] and chaos.kills["broker"]), 600)
            finally:
                sent_all.set()
                chaos.over.set()
            killing.result()
            turns = governing.result()
        eventually(has_no_work, PATIENCE_SECONDS)
        store.faultcap("retention")  # It also finishes an erasure that has lost its worker too often.
        eventually(has_no_work, PATIENCE_SECONDS)
        print(f"{reports:,} reports and {len(expected)} runs in {time.monotonic() - began:.0f} s")
        print(f"Admissions: {Investigation.objects.count()}, beside {turns} erasures and retention runs.")
        print(f"Kills: {dict(chaos.kills)}. Requests sent again: {client.retries:,}.")
        print(f"Jobs that took more than one attempt: {Job.objects.filter(attempts__gt=1).count()}")
        deadlocks = place.postgresql.log.read_text().count("deadlock detected")
        return 0 if audit(store, reports, expected, turns, deadlocks) else 1


if __name__ == "__main__":
    sys.exit(main())
