"""How many runs two workers finish, against one, on the scaled profile.

Each worker takes one run at a time. A batch of the chat example's runs is queued first, so that the web server takes
no processor from the workers. The rate comes from the times at which the runs ended, less each worker's first two. One
worker and two take turns, and each figure is the median round. The workers, PostgreSQL, Redis and the targets all
share this machine's cores, which bounds the ratio.
"""

import argparse
import statistics
import sys
import time
from datetime import datetime

import msgspec

from benchmarks.cluster import PROJECT, cluster
from benchmarks.support import EXAMPLES, report
from faultcap.spec.loading import load_recipe

WARMING_UP = 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    each, rounds = (6, 1) if parser.parse_args().quick else (30, 3)
    recipe = msgspec.to_builtins(load_recipe(EXAMPLES / "chat/recipe.yaml"))
    body = {"target": "chat", "build": "fixed", "recipe": recipe}
    with cluster() as place:
        store = place.new_store("workers")
        token = store.token()
        store.faultcap("target", "add", EXAMPLES / "chat" / "target.yaml", "--project", PROJECT)
        call = store.web("web").api(token)

        def ended_at(run: str) -> datetime:
            while not (found := call("GET", f"runs/{run}").json())["ended_at"]:
                time.sleep(1)
            if found["outcome"] != "passed":
                raise SystemExit(f"A run ended {found['outcome'] or found['state']}.")
            return datetime.fromisoformat(found["ended_at"])

        def runs_a_second(count: int) -> float:
            queued = [call("POST", "runs", json=body).json()["id"] for _ in range(each * count)]
            workers = [store.worker(f"worker-{number}", 1) for number in range(count)]
            ends = sorted(map(ended_at, reversed(queued)))[WARMING_UP * count :]
            for worker in workers:
                worker.stop()
            return (len(ends) - 1) / (ends[-1] - ends[0]).total_seconds()

        rates = [(runs_a_second(1), runs_a_second(2)) for _ in range(rounds)]
        one, two = map(statistics.median, zip(*rates, strict=True))
        print(f"One worker: {one:.2f} runs/s. Two: {two:.2f} runs/s.")
        return 0 if report("Two workers over one", two / one, at_least=1.7, unit="x") else 1


if __name__ == "__main__":
    sys.exit(main())
