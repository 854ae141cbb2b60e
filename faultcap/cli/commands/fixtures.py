"""Write a fixtures file from a HAR, a cassette, Keploy mocks or an earlier run's journal."""

import argparse
import secrets
from pathlib import Path

from faultcap.cli.outputs import reserve
from faultcap.terminal import print_json, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="[DEPENDENCY=]FILE",
        help="the recording; name the dependency if the target does not declare the recorded host",
    )
    parser.add_argument("--target", required=True, type=Path, help="the target whose dependencies are answered")
    parser.add_argument("--out", required=True, type=Path, help="the fixtures file to write")


def main(args: argparse.Namespace) -> int:
    from faultcap.privacy.sanitizer import Sanitizer
    from faultcap.runner.gateway.options import read_fixtures
    from faultcap.runner.gateway.recorded import sanitized
    from faultcap.spec.files import documents
    from faultcap.spec.fixtures import FixturesFile
    from faultcap.spec.loading import load_target

    reserve(args.out, [args.source, args.source.partition("=")[2], args.target])
    taken = read_fixtures(args.source, load_target(args.target).target)
    fixtures = sanitized(taken, Sanitizer(secrets.token_bytes(32), secrets_only=True))
    args.out.write_text(documents.dump(FixturesFile(format=1, fixtures=fixtures)), encoding="utf-8")

    if args.json:
        print_json({"out": str(args.out), "fixtures": len(fixtures), "skipped": dict(taken.skipped)})
        return 0
    say(f"Wrote {len(fixtures)} of {len(fixtures) + taken.skipped.total()} calls to {args.out} as fixtures.")
    for reason, count in taken.skipped.items():
        say(f"  {count} {reason}")
    say("Secrets are removed. Personal data is kept, since calls are matched by it: read the file before you share it.")
    return 0
