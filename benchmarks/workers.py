"""How many runs two workers finish, against one, on the scaled profile.

Each worker takes one run at a time. A batch of the chat example's runs is queued, and timed until the last has
finished. The workers, PostgreSQL, Redis and the targets all share this machine's cores, which bounds the ratio.
"""

import argparse
import sys
import time

import msgspec

from benchmarks.cluster import PROJECT, cluster
from benchmarks.support import EXAMPLES, report
from faultcap.spec.loading import load_recipe


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 6 if parser.parse_args().quick else 40
    body = {
        "target": "chat",
        "build": "fixed",
        "recipe": msgspec.to_builtins(load_recipe(EXAMPLES / "chat/recipe.yaml")),
    }
    with cluster() as place:
        store = place.new_store("workers")
        token = store.token()
        store.faultcap("target", "add", EXAMPLES / "chat" / "target.yaml", "--project", PROJECT)
        call = store.web("web").api(token)

        def runs_a_second(count: int) -> float:
            began = time.monotonic()
            for run in [call("POST", "runs", json=body).json()["id"] for _ in range(count)][::-1]:
                while not (found := call("GET", f"runs/{run}").json())["ended_at"]:
                    time.sleep(0.25)
                if found["outcome"] != "passed":
                    raise SystemExit(f"A run ended {found['outcome'] or found['state']}.")
            return count / (time.monotonic() - began)

        rates = []
        for name in ("one", "two"):
            store.worker(name, 1)
            runs_a_second(4)  # Each worker unpacks the target, and one of them makes the base.
            rates.append(runs_a_second(count))
        print(f"One worker: {rates[0]:.2f} runs/s. Two: {rates[1]:.2f} runs/s.")
        return 0 if report("Two workers over one", rates[1] / rates[0], at_least=1.7, unit="x") else 1


if __name__ == "__main__":
    sys.exit(main())
