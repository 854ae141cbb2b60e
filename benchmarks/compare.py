"""Canonicalizing, hashing and diffing two scopes of 100,000 rows.

Both scopes start as Python objects, as both references do. Each row has a string key, a float, a nested object, a
list and a volatile field. The second scope is shuffled, and 1% of its rows are changed, removed or added.

The references are DeepDiff with `group_by` on the key and the volatile field excluded, and a bare msgspec encode and
SHA-256 of both scopes, which sorts and diffs nothing. DeepDiff runs once, in a venv of its own, and only its call is
timed. Both diffs must find the rows that were planted. Linearity is the time per row against that at 10,000 rows.
"""

import argparse
import hashlib
import json
import random
import subprocess
import sys
from typing import Any

import msgspec

from benchmarks.support import median_seconds, reference_venv, report
from faultcap.judge.compare.scopes import ScopeDiff, compare_tables

KEY, VOLATILE = "findingId", "recordedAt"
DEEPDIFF = f"""
import json, sys, time
from deepdiff import DeepDiff
a, b = json.load(sys.stdin)
started = time.perf_counter()
diff = DeepDiff(a, b, group_by="{KEY}", exclude_regex_paths=[r"\\['{VOLATILE}'\\]$"])
taken = time.perf_counter() - started
kinds = ("dictionary_item_removed", "dictionary_item_added", "values_changed")
print(json.dumps([taken, [len(diff.get(kind, ())) for kind in kinds]]))
"""

Rows = list[dict[str, Any]]


def scopes(size: int) -> tuple[Rows, Rows, list[int]]:
    """Two scopes, and how many rows are only in the first, only in the second, and changed."""
    chance, each = random.Random(size), size // 300

    def row(number: int) -> dict[str, Any]:
        return {
            KEY: f"finding-{chance.getrandbits(48):012x}",
            "severity": chance.choice(["low", "medium", "high"]),
            "score": round(chance.uniform(0, 10), 2),
            "package": {"name": f"library-{number % 977}", "version": f"1.{number % 31}.0"},
            "tags": chance.sample(["network", "local", "fixed", "reachable"], 2),
            "count": number,
            VOLATILE: f"2026-01-01T00:00:{number % 60:02}Z",
        }

    a = [row(number) for number in range(size)]
    b = [{**kept, VOLATILE: "2026-01-02T00:00:00Z"} for kept in a[each:]] + [row(number) for number in range(each)]
    for changed in b[:each]:
        changed["severity"] = "critical"
    chance.shuffle(b)
    # Read back, so that the rows lie in memory as they would after an answer was parsed.
    return *json.loads(json.dumps([a, b])), [each] * 3


def ours(a: Rows, b: Rows) -> ScopeDiff:
    return compare_tables("findings", a, b, KEY, [VOLATILE])


def bare(a: Rows, b: Rows) -> None:
    for rows in (a, b):
        hashlib.sha256(msgspec.json.encode(rows)).hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="10,000 rows, against 1,000")
    size = 10_000 if parser.parse_args().quick else 100_000
    python = reference_venv("deepdiff", "deepdiff==8.6.1") / "python"
    a, b, planted = scopes(size)
    *smaller, _ = scopes(size // 10)

    taken, floor, small = median_seconds(lambda: ours(a, b), lambda: bare(a, b), lambda: ours(*smaller), rounds=7)
    printed = subprocess.run(
        [python, "-c", DEEPDIFF], input=json.dumps([a, b]).encode(), stdout=subprocess.PIPE, check=True
    )
    deepdiff, their_counts = json.loads(printed.stdout)
    our_counts = [len(rows) for rows in (ours(a, b).diff or {}).values()]
    if not planted == our_counts == their_counts:
        sys.exit(f"The diffs disagree: {planted} planted, {our_counts} found by Faultcap, {their_counts} by DeepDiff.")

    for name, seconds in (("Faultcap", taken), ("DeepDiff", deepdiff), ("Bare encode and hash", floor)):
        report(f"{name}, two scopes of {size:,} rows", seconds * 1000, unit=" ms")
    met = [
        report("Faster than DeepDiff by", deepdiff / taken, at_least=10, unit="x"),
        report("Against a bare encode and hash", taken / floor, at_most=15, unit="x"),
        report(f"Time per row, against that at {size // 10:,} rows", taken / small / 10, at_most=1.5, unit="x"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
