"""How fast `faultcap gate --jobs 2` is, against one job.

The cases are copies of the chat example's, run on the fixed build. Each side is timed as a
whole process, and the two take turns. The gate and its targets share this machine's cores, which bounds the ratio.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.support import EXAMPLES, FAULTCAP, median_seconds, report

TARGET = ("--target", str(EXAMPLES / "chat"))


def faultcap(*arguments: str) -> None:
    subprocess.run([FAULTCAP, *arguments], check=True, capture_output=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count, rounds = (6, 1) if parser.parse_args().quick else (40, 3)
    with tempfile.TemporaryDirectory() as cases:
        recipe = str(EXAMPLES / "chat/recipe.yaml")
        faultcap("cases", "add", cases, recipe, *TARGET, "--build", "faulty", "--name", "case-0", "--repeat", "1")
        for number in range(1, count):
            shutil.copytree(Path(cases, "case-0"), Path(cases, f"case-{number}"))
        faultcap("cases", "lock", cases)
        gate = partial(faultcap, "gate", cases, *TARGET, "--build", "fixed", "--jobs")
        one, two = median_seconds(partial(gate, "1"), partial(gate, "2"), rounds=rounds)
    print(f"{count} cases. One job: {one:.1f} s. Two: {two:.1f} s.")
    return 0 if report("Two jobs over one", one / two, at_least=1.7, unit="x") else 1


if __name__ == "__main__":
    sys.exit(main())
