"""Pages at 1,000,000 occurrences and 100,000 capsules, against the same pages at a hundredth of that.

Two stores on one PostgreSQL are filled by benchmarks/filling.py, and each gets a real `faultcap serve`. A signed-in
client asks the two for each page in turn, and the medians are compared. Memory is the largest resident size among the
larger store's web processes afterwards (Linux).
"""

import argparse
import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psycopg
import requests

from benchmarks.cluster import PROJECT, Cluster, Store, cluster
from benchmarks.support import ROOT, median_seconds, report
from tests.support.serving import Service

PAGES = {
    "overview": "",
    "inbox": "anomalies",
    "inbox, a word in one report": "anomalies?q=order4321",
    "inbox, a word in every report": "anomalies?q=timeout",
    "inbox, part of a word": "anomalies?q=meou",
    "inbox by source, most reports first": "anomalies?source=bench&sort=count",
    "inbox by release": "anomalies?release=1.3",
    "anomaly with a tenth of all reports": "anomalies/{anomaly}",
    "runs": "runs",
    "runs by outcome": "runs?outcome=assertion_failed",
    "run": "runs/{run}",
    "capsules": "capsules",
    "capsules, a word in one": "capsules?q=case77",
    "capsules, a word in all": "capsules?q=duplicate",
    "capsule": "capsules/{capsule}",
    "investigations": "investigations",
    "corpus": "corpus",
    "imports": "imports",
    "jobs": "jobs",
    "ledger": "ledger",
    "retention": "retention",
    "erasures": "erasures",
    "snapshots": "snapshots",
    "fixtures": "fixtures",
    "comparisons": "comparisons",
    "searches": "searches",
}


class Site:
    def __init__(self, place: Cluster, name: str, occurrences: int) -> None:
        self.store = place.new_store(name)
        token = self.store.token()
        fill(self.store, occurrences)
        self.web = self.store.web("web")
        self.session = requests.Session()
        self._sign_in()
        call = self.web.api(token)
        searches = {"anomaly": "anomalies?q=step0", "run": "runs", "capsule": "capsules"}
        self.ids = {noun: call("GET", route).json()["results"][0]["id"] for noun, route in searches.items()}

    def _sign_in(self) -> None:
        link = self.store.faultcap("user", "link", "owner")["sign_in_url"]
        url = re.sub(r"^https?://[^/]+", self.web.url, link)
        self.session.get(url).raise_for_status()

    def get(self, page: str) -> None:
        answer = self.session.get(f"{self.web.url}/p/{PROJECT}/{page.format(**self.ids)}", allow_redirects=False)
        if answer.status_code != 200:
            raise SystemExit(f"{answer.url} answered {answer.status_code}.")


def fill(store: Store, occurrences: int) -> None:
    began = time.monotonic()
    fillers = [
        subprocess.Popen(
            [sys.executable, "-m", "benchmarks.filling", kind, str(count)],
            cwd=ROOT,
            env=os.environ | store.machine(kind),
        )
        for kind, count in (("occurrences", occurrences), ("capsules", occurrences // 10))
    ]
    if any([filler.wait() for filler in fillers]):  # noqa: C419 - wait for both
        raise SystemExit("Filling the store failed.")
    for variable in ("FAULTCAP_DATABASE_URL", "FAULTCAP_KEYS_DATABASE_URL"):
        with psycopg.connect(store.variables[variable], autocommit=True) as database:
            database.execute("VACUUM ANALYZE")
            [(size,)] = database.execute("SELECT pg_database_size(current_database())").fetchall()
        print(f"{occurrences:,} occurrences: {variable} holds {size / 1e6:,.0f} MB", flush=True)
    print(f"Filled in {time.monotonic() - began:.0f} s", flush=True)


def largest_process(service: Service) -> float:
    """In MB."""
    pids, peaks = [str(service.process.pid)], []
    for pid in pids:
        pids += Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        peaks += re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return max(map(int, peaks)) * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--occurrences", type=int, default=1_000_000, help="in the larger store, with a tenth as many capsules"
    )
    occurrences = parser.parse_args().occurrences
    with cluster() as place:
        sites = Site(place, "small", occurrences // 100), Site(place, "large", occurrences)
        met = []
        for label, page in PAGES.items():
            small, large = median_seconds(*(partial(site.get, page) for site in sites), rounds=15)
            met.append(
                report(f"{label} ({small * 1000:.0f} ms, {large * 1000:.0f} ms)", large / small, at_most=2, unit="x")
            )
        met.append(report("Largest web process", largest_process(sites[1].web), at_most=200, unit=" MB"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
