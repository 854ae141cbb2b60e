"""Describe one regression case with no recorded text in it, for handing to a coding agent."""

import argparse
from pathlib import Path

from faultcap.terminal import print_json, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", type=Path, help="the case's folder")
    parser.add_argument("--target", default="target.yaml", metavar="FILE", help="for the replay command")
    parser.add_argument("--build", metavar="NAME", help="for the replay command; by default the one that failed")


def main(args: argparse.Namespace) -> int:
    from faultcap.gate.brief import brief
    from faultcap.gate.folder import read_contents
    from faultcap.judge.assertions import shown

    folder = args.case.parent if args.case.is_file() else args.case
    contents = read_contents(folder)
    case = brief(contents, folder, args.target, args.build or contents.facts.reproduced.build or "BUILD")
    if args.json:
        print_json(case)
        return 0
    say(f"Replay it, and change the code until it exits 0:\n  {case.replay}")
    say(f"\nIt failed {case.reproduced.failed} of {case.reproduced.runs} runs on the build {case.reproduced}.")
    say("\nAssertions (text is shown as …, and steps by number):")
    for assertion in case.assertions:
        expected = " ".join(f"{key} {shown(value)}" for key, value in assertion.expected.items())
        say(f"  {'failed' if assertion.once_failed else '':<7}{assertion.id}: {assertion.observe} {expected}")
    say("\nSteps:")
    for step in case.steps:
        notes = [f"expects {status}" for status in step.expect] + [f"fault {kind}" for kind in step.faults]
        say(f"  #{step.number} {step.phase:<6}{', '.join([step.action, *notes])}")
    if case.order:
        say(f"\nTwo requests are interleaved, and every order must hold. Tried first: {case.order}.")
    if case.clock:
        say(f"\nThe clock starts at {case.clock}.")
    say("\n" + ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in case.counts.items()))
    return 0
