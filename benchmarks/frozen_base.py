"""A run from the frozen checkout base, against one that migrates and seeds afresh.

Both are whole `faultcap run` commands on the fixed build of examples/checkout, already installed, taking turns.
One finds its base in the cache. The other has none, so it runs initdb, the migrations and the sign-up first.

The recipe buys a teapot, with no fault. The example's own recipe adds a second of silence and a two-second retry,
which no base can save, so its ratio is shown too, without a target.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import msgspec

from benchmarks.support import EXAMPLES, FAULTCAP, median_seconds, report
from faultcap.spec.documents import dump
from faultcap.spec.loading import load_recipe

CHECKOUT = EXAMPLES / "checkout"
CACHE = Path.home() / ".cache" / "faultcap-benchmarks" / "frozen-base"


def run(recipe: Path) -> None:
    command = [FAULTCAP, "run", str(recipe), "--target", str(CHECKOUT / "target.yaml"), "--build", "fixed"]
    done = subprocess.run(command, env={**os.environ, "FAULTCAP_CACHE": str(CACHE)}, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"The run did not pass:\n{done.stdout}{done.stderr}")


def run_afresh(recipe: Path) -> None:
    shutil.rmtree(CACHE / "bases")
    run(recipe)


def compare(label: str, recipe: Path, rounds: int, at_least: float | None) -> bool:
    afresh, frozen = median_seconds(lambda: run_afresh(recipe), lambda: run(recipe), rounds=rounds)
    report(f"{label}, afresh", afresh, unit=" s")
    report(f"{label}, from the frozen base", frozen, unit=" s")
    return report(f"{label}, speed-up", afresh / frozen, at_least=at_least, unit="x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        purchase = Path(folder, "purchase.yaml")
        purchase.write_text(dump(msgspec.structs.replace(load_recipe(CHECKOUT / "recipe.yaml"), faults=[])))
        run(purchase)
        met = compare("A purchase", purchase, 1 if quick else 5, at_least=2)
    compare("A purchase with a timed-out charge", CHECKOUT / "recipe.yaml", 1 if quick else 3, at_least=None)
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
