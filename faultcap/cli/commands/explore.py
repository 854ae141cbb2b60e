"""Try variants of a passing recipe, and write a small recipe for each failure that they show."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from faultcap.cli.searching import add_search_arguments, budget_from, oracle_for, show_attempt
from faultcap.errors import Refusal
from faultcap.terminal import print_json, progress, say

if TYPE_CHECKING:
    from faultcap.search.report import Discovery, Exploration, Tried
    from faultcap.search.runs import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_search_arguments(parser, runs_help="try at most N variants (default: 200)")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a folder for the failures' recipes")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="decides the variants' order (default: 0)")


def main(args: argparse.Namespace) -> int:
    import msgspec

    from faultcap.search.explore import DEFAULT_VARIANTS, explore
    from faultcap.search.variants.outages import keeps_state_on_disk
    from faultcap.spec.loading import load_recipe, load_target

    target_file = load_target(args.target)
    recipe = load_recipe(args.recipe, target_file.target)
    if args.out.exists() and not args.out.is_dir():
        raise Refusal(f"{args.out} is a file. Name a folder for the failures' recipes.", code="bad_usage")
    args.out.mkdir(parents=True, exist_ok=True)
    args.max_runs = args.max_runs or DEFAULT_VARIANTS
    budget = budget_from(args)

    def on_variant(tried: "Tried", run: "Run", possible: int) -> None:
        progress(f"{tried.verdict:>9}  {tried.description}")

    with oracle_for(target_file, args.build, args, budget) as oracle:
        progress(f"Exploring from {args.recipe} on {target_file.target.name}, build {args.build}")
        on_disk = keeps_state_on_disk(target_file.target)
        result = explore(
            recipe,
            oracle,
            state_on_disk=on_disk,
            seed=args.seed,
            budget=budget,
            on_variant=on_variant,
            on_attempt=show_attempt,
        )
    files = [_write(failure, args.out) for failure in result.failures]
    if args.json:
        document = msgspec.to_builtins(result)
        for failure, file in zip(document["failures"], files, strict=True):
            failure["recipe"] = str(file)
        print_json(document)
    else:
        _show(result, files)
    return _exit_code(result)


def _write(failure: "Discovery", folder: Path) -> Path:
    from faultcap.spec.files.documents import dump

    file = folder / f"{failure.kind.replace('_', '-')}-{failure.fingerprint[-8:]}.yaml"
    file.write_text(dump(failure.recipe), encoding="utf-8")
    return file


def _exit_code(result: "Exploration") -> int:
    from faultcap.cli.main import INTERRUPTED
    from faultcap.spec.result import EXIT_CODES

    if result.failures:
        return EXIT_CODES["assertion_failed"]
    if result.ending == "cancelled":
        return INTERRUPTED
    return EXIT_CODES["passed" if result.passed and not result.alarms else "measurement_failed"]


def _show(result: "Exploration", files: list[Path]) -> None:
    from faultcap.search.report import ENDING_LABELS
    from faultcap.search.variants import KINDS, why_none

    say()
    for each in result.kinds:
        kind = KINDS[each.kind]
        counts = f"{each.tried} of {each.possible} tried, {each.failed} failed, {each.untested} untested"
        say(f"{kind.label:<32}{counts if each.possible else f'none: {why_none(each)}'}")
    for tried in result.variants:
        if tried.verdict == "untested":
            say(f"\nUntested: {tried.description}\n  {tried.reason}")
    for failure, file in zip(result.failures, files, strict=True):
        say(f"\nFailure: {failure.description}\n  {failure.reason}")
        say(f"  Shown by {failure.variants} of {result.tried} variants. {' '.join(failure.notes)}")
        say(f"  {file}: {failure.before.change_to(failure.after)}")
    say(f"\n{result.summary}")
    if result.ending != "complete":
        say(f"Stopped: {ENDING_LABELS[result.ending]}.")
