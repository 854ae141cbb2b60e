"""Run a recipe on a baseline and a candidate, and compare what each left."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultcap.cli.answers import add_answer_arguments
from faultcap.errors import Refusal
from faultcap.terminal import print_json, progress, say

if TYPE_CHECKING:
    from faultcap.comparing import Learning
    from faultcap.judge.compare.comparison import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, help="the recipe file")
    parser.add_argument("--target", type=Path, required=True, metavar="FILE", help="the target file")
    parser.add_argument("--baseline", required=True, metavar="BUILD", help="the build that the base is made on")
    parser.add_argument("--candidate", metavar="BUILD", help="the build to hold against it")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="the comparator policy: what is noise")
    parser.add_argument(
        "--learn", type=Path, metavar="OUT", help="run the baseline against itself and propose a policy"
    )
    parser.add_argument("--steady", type=int, metavar="N", help="learn until N runs in a row need no new rule (7)")
    add_answer_arguments(parser)


def main(args: argparse.Namespace) -> int:
    from faultcap import comparing
    from faultcap.cli.outputs import reserve
    from faultcap.judge.compare.comparison import compare
    from faultcap.runner.gateway.options import answers_from
    from faultcap.runner.runner import Runner
    from faultcap.spec.loading import load_recipe, load_target
    from faultcap.spec.policy import DEFAULT_POLICY, load_policy, policy_text
    from faultcap.spec.result import EXIT_CODES
    from faultcap.trial import check_repeat

    if not (args.candidate or args.learn):
        raise Refusal("Name a --candidate to compare, or give --learn a file to write.", code="bad_usage")
    check_repeat(steady := comparing.STEADY_RUNS if args.steady is None else args.steady)
    target_file = load_target(args.target)
    target = target_file.target
    for build in filter(None, (args.baseline, args.candidate)):
        target.build(build)
    recipe = load_recipe(args.recipe, target)
    policy = load_policy(args.policy) if args.policy else DEFAULT_POLICY
    answers = answers_from(args.fixtures, args.approve, target)
    out = reserve(args.learn, (args.recipe, args.target, args.policy, *(args.fixtures or ())))
    learning = comparison = None
    with Runner(target_file, args.baseline) as baseline:
        if out:
            progress(f"Running {args.baseline} against itself")
            learning = comparing.learn(
                baseline, recipe, policy, steady, lambda n: progress(f"run {n}"), answers=answers
            )
            if learning.policy:
                out.write_text(policy_text(learning.policy), encoding="utf-8")
        if args.candidate:
            progress(f"Running {args.recipe} on {args.baseline}, then on {args.candidate}")
            with Runner(target_file, args.candidate) as candidate:
                journals = comparing.run_pair(baseline, candidate, recipe, answers=answers)
            comparison = compare(recipe, *journals, policy, target.base)
    (_print_json if args.json else _show)(comparison, learning, args)
    if comparison:
        return comparison.exit_code
    return EXIT_CODES["passed" if learning and not learning.reason else "measurement_failed"]


def _print_json(comparison: "Comparison | None", learning: "Learning | None", args: argparse.Namespace) -> None:
    import msgspec

    document: dict[str, Any] = msgspec.to_builtins(comparison) if comparison else {}
    if learning:
        document["learning"] = {**msgspec.to_builtins(learning), "file": str(args.learn) if learning.policy else None}
    print_json(document)


def _show(comparison: "Comparison | None", learning: "Learning | None", args: argparse.Namespace) -> None:
    from faultcap.cli.comparison_report import comparison_lines, learning_lines
    from faultcap.cli.report import announce

    if learning:
        say("\n".join(["", *learning_lines(learning, str(args.learn))]))
    if comparison:
        say("\n".join(["", *comparison_lines(comparison), ""]))
        announce(comparison.summary, comparison.exit_code)
