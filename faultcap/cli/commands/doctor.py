"""Say what this machine can and cannot do."""

import argparse
import textwrap
from pathlib import Path

from faultcap.terminal import print_json, say

WIDTH = 110


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", type=Path, metavar="FILE", help="check that this target can run here")
    parser.set_defaults(check_store=list)


def main(args: argparse.Namespace) -> int:
    from faultcap.runner.checkup import check_machine
    from faultcap.spec.loading import load_target

    checks = check_machine(load_target(args.target) if args.target else None) + args.check_store()
    broken = [check.name for check in checks if check.state == "broken"]
    if args.json:
        print_json({"ok": not broken, "checks": checks})
    else:
        for check in checks:
            start = f"{check.state:8} {check.name:13} "
            say(
                start
                + f"\n{' ' * len(start)}".join(
                    textwrap.wrap(check.detail, WIDTH - len(start), break_long_words=False, break_on_hyphens=False)
                )
            )
        say(f"\nFix this before a run: {', '.join(broken)}." if broken else "\nThis machine can run recipes.")
    return 1 if broken else 0
