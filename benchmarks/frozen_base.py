"""A run from the frozen checkout base, against one that migrates and seeds afresh.

Both are whole `faultcap run` commands on the fixed build of examples/checkout, already installed, taking turns.
One finds its base in the cache. The other uses the same target with `base: rebuild` and a `base_ttl` of zero, so it
runs initdb, the migrations and the sign-up every time, and starts the shop and its worker only once.

The recipe buys a teapot, with no fault. The example's own recipe adds a second of silence and a two-second retry,
which no base can save, so its ratio is shown too, without a target.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from msgspec.structs import replace

from benchmarks.support import EXAMPLES, FAULTCAP, median_seconds, report
from faultcap.spec.files.documents import dump
from faultcap.spec.loading import load_recipe, load_target

CHECKOUT = EXAMPLES / "checkout"
FROZEN = CHECKOUT / "target.yaml"


def run(recipe: Path, target: Path) -> None:
    command = [FAULTCAP, "run", str(recipe), "--target", str(target), "--build", "fixed"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"The run did not pass:\n{done.stdout}{done.stderr}")


def compare(label: str, recipe: Path, unfrozen: Path, rounds: int, at_least: float | None) -> bool:
    afresh, frozen = median_seconds(lambda: run(recipe, unfrozen), lambda: run(recipe, FROZEN), rounds=rounds)
    report(f"{label}, afresh", afresh, unit=" s")
    report(f"{label}, from the frozen base", frozen, unit=" s")
    return report(f"{label}, speed-up", afresh / frozen, at_least=at_least, unit="x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        purchase, unfrozen, timed_out = (
            Path(folder, "purchase.yaml"),
            Path(folder, "target.yaml"),
            CHECKOUT / "recipe.yaml",
        )
        purchase.write_text(dump(replace(load_recipe(timed_out), faults=[])))
        target = load_target(FROZEN).target
        unfrozen.write_text(dump(replace(target, base="rebuild", base_ttl="0s", source=str(CHECKOUT / "app"))))
        run(purchase, FROZEN)
        met = compare("A purchase", purchase, unfrozen, 1 if quick else 5, at_least=2)
        compare("A purchase with a timed-out charge", timed_out, unfrozen, 1 if quick else 3, at_least=None)
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
