"""Shrink a failing recipe for as long as it fails in the same way."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from faultcap.cli.searching import add_search_arguments, budget_from, oracle_for, show_attempt
from faultcap.terminal import print_json, progress, say

if TYPE_CHECKING:
    from faultcap.search.provenance import Minimization, Reduction
    from faultcap.search.runs import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_search_arguments(parser, runs_help="stop after N runs of candidates, and keep the best so far")
    parser.add_argument("--passes-on", metavar="BUILD", help="a build on which the result must pass")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="where to write the small recipe")


def main(args: argparse.Namespace) -> int:
    import msgspec

    from faultcap.cli.main import INTERRUPTED
    from faultcap.cli.outputs import reserve
    from faultcap.search.minimize import Rules, minimize
    from faultcap.spec.files.documents import dump
    from faultcap.spec.loading import load_recipe, load_target

    target_file = load_target(args.target)
    recipe = load_recipe(args.recipe, target_file.target)
    reserve(args.out, (args.recipe, args.target, *(args.fixtures or ())))
    budget = budget_from(args)

    def on_attempt(attempt: "Reduction", run: "Run") -> None:
        show_attempt(attempt)
        if attempt.verdict == "accepted":
            args.out.write_text(dump(run.recipe), encoding="utf-8")

    with ExitStack() as stack:
        oracle = stack.enter_context(oracle_for(target_file, args.build, args, budget))
        passes_on = args.passes_on and stack.enter_context(oracle_for(target_file, args.passes_on, args, budget))
        progress(f"Measuring how {args.recipe} fails on {target_file.target.name}, build {args.build}")
        result = minimize(recipe, oracle, Rules(passes_on=passes_on or None, budget=budget), on_attempt)
    args.out.write_text(dump(result.recipe), encoding="utf-8")
    if args.json:
        print_json({**msgspec.to_builtins(result), "recipe": str(args.out)})
    else:
        _show(result, args)
    return INTERRUPTED if result.ending == "cancelled" else 0


def _show(result: "Minimization", args: argparse.Namespace) -> None:
    from faultcap.search.provenance import ENDING_LABELS

    say(f"\nWrote {args.out}: {result.before.change_to(result.after)}.")
    say(f"Stopped: {ENDING_LABELS[result.ending]}.")
    again = f"; the result in {result.final_rate}" if result.final_rate else ""
    say(f"The original failed {result.assertion} in {result.original_rate}{again}.")
    elsewhere = f", {result.passes_on_runs} where it must pass" if result.passes_on_runs else ""
    say(f"{result.runs} runs to search, {result.confirmation_runs} to confirm{elsewhere}, in {result.seconds:g}s.")
    for note in result.notes:
        say(note)
