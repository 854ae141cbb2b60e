"""Show what Faultcap reads from a recording, trace or report."""

import argparse
from pathlib import Path

from faultcap.terminal import print_json, say

MOST_FAILURES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="HAR, OTLP, Jaeger, JUnit, VCR, Keploy, Sentry, k6 or ZAP; gzip or not")


def main(args: argparse.Namespace) -> int:
    from faultcap.importers.reading import IMPORTERS, read_file

    imported = read_file(args.file)
    titles = [failure.title for failure in imported.failures]
    if args.json:
        print_json(
            {"format": imported.format, "counts": imported.counts, "warnings": imported.warnings, "failures": titles}
        )
        return 0
    say(f"{args.file}: {IMPORTERS[imported.format].label}")
    for name, count in imported.counts.items():
        say(f"  {name.replace('_', ' '):<18} {count:>7,}")
    say(f"Failures: {len(titles) or 'none'}")
    for title in titles[:MOST_FAILURES]:
        say(f"  {title[:200]}")
    if len(titles) > MOST_FAILURES:
        say(f"  And {len(titles) - MOST_FAILURES:,} more; --json lists them all.")
    for warning in imported.warnings:
        say(f"Warning: {warning}")
    return 0
