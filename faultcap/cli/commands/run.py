"""Run a recipe on one build of a target, and judge it."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from faultcap.cli.answers import add_answer_arguments
from faultcap.errors import InvalidFile, Refusal
from faultcap.terminal import print_json, progress, say

if TYPE_CHECKING:
    from faultcap.spec.journal import AnyEvent, Journal
    from faultcap.spec.result import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", type=Path, help="the recipe file")
    parser.add_argument("--target", type=Path, required=True, metavar="FILE", help="the target file")
    parser.add_argument("--build", required=True, metavar="NAME", help="one of the target's builds")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="run N times; one failure decides")
    add_answer_arguments(parser)
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the result as JUnit XML")
    parser.add_argument("--journal", type=Path, metavar="FILE", help="write the deciding run's journal, unsanitized")
    parser.add_argument("--bisect", action="store_true", help="exit as `git bisect run` expects: 125 if not measured")
    parser.add_argument("--opaque", action="store_true", help="show ids, verdicts and counts, and no recorded text")


def main(args: argparse.Namespace) -> int:
    from faultcap.spec.result import EXIT_CODES

    try:
        return EXIT_CODES[_run(args).outcome]
    except InvalidFile as error:
        if args.opaque:
            raise InvalidFile(error.source, "it is not valid. Run without --opaque to see why.", error.line) from None
        raise


def _run(args: argparse.Namespace) -> "Result":
    import msgspec

    from faultcap.cli.outputs import reserve
    from faultcap.judge.opaque import opaque
    from faultcap.judge.timeline import label
    from faultcap.runner.gateway.options import answers_from
    from faultcap.runner.runner import Runner
    from faultcap.spec.loading import load_recipe, load_target
    from faultcap.trial import check_repeat, run_trial

    if args.opaque and args.journal:
        raise Refusal("A journal is recorded text, so --journal cannot go with --opaque.", code="bad_usage")
    inputs = (args.recipe, args.target, *(args.fixtures or ()))
    junit_file, journal_file = (reserve(path, inputs, clear=True) for path in (args.junit, args.journal))
    check_repeat(args.repeat)
    target_file = load_target(args.target)
    recipe = load_recipe(args.recipe, target_file.target)
    answers = answers_from(args.fixtures, args.approve, target_file.target)

    def on_result(number: int, result: "Result") -> None:
        if args.repeat > 1:
            progress(f"run {number} of {args.repeat}: {label(result.outcome)}")

    with Runner(target_file, args.build) as runner:
        progress(f"Running {args.recipe} on {target_file.target.name}, build {args.build}")
        watcher = _show_phase if sys.stderr.isatty() and args.repeat == 1 else None
        trial = run_trial(runner, recipe, args.repeat, on_result, answers=answers, on_event=watcher)
    result = opaque(trial.result, recipe) if args.opaque else trial.result
    if junit_file:
        from faultcap.cli.junit import junit

        junit_file.write_bytes(junit([(args.recipe.stem, result)]))
    if journal_file:
        journal_file.touch(mode=0o600)  # It holds the tokens of the run.
        journal_file.write_bytes(msgspec.json.encode(trial.journal))
    if args.json:
        print_json(result)
    else:
        _show(result, None if args.opaque else trial.journal)
    return result


def _show_phase(event: "AnyEvent") -> None:
    from faultcap.judge.timeline import describe

    if event.type in ("phase.started", "process.started"):
        progress(f"  {event.at_ms / 1000:5.1f}s  {describe(event)[0]}")


def _show(result: "Result", journal: "Journal | None") -> None:
    from faultcap.cli import report
    from faultcap.spec.result import EXIT_CODES

    if journal:
        _paragraph(report.short_timeline(journal, result))
        _paragraph(report.log_tail(journal, result))
    _paragraph(report.assertion_lines(result))
    say()
    report.announce(result.outcome, EXIT_CODES[result.outcome], f" on {result.build}: {result.reason}")
    say("\n".join(report.summary_lines(result)))


def _paragraph(lines: Iterable[str]) -> None:
    if text := "\n".join(lines):
        say(f"\n{text}")
