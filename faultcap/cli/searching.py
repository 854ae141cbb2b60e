"""What the searches share: their options, and runs as a callable."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from faultcap.cli.answers import add_answer_arguments
from faultcap.terminal import progress

if TYPE_CHECKING:
    from faultcap.search.provenance import Reduction
    from faultcap.search.runs import Budget, Oracle
    from faultcap.spec.target import TargetFile


def add_search_arguments(parser: argparse.ArgumentParser, *, runs_help: str, runs: int | None = None) -> None:
    parser.add_argument("recipe", type=Path, help="the recipe file")
    parser.add_argument("--target", type=Path, required=True, metavar="FILE", help="the target file")
    parser.add_argument("--build", required=True, metavar="NAME", help="one of the target's builds")
    parser.add_argument("--max-runs", type=_positive, default=runs, metavar="N", help=runs_help)
    parser.add_argument("--max-time", type=_duration, metavar="TIME", help="start no run after this, such as 90s or 5m")
    parser.add_argument("--jobs", type=_positive, metavar="N", help="runs side by side (default: half the cores, to 4)")
    add_answer_arguments(parser)


def budget_from(args: argparse.Namespace) -> "Budget":
    from faultcap.search.runs import Budget, default_jobs

    return Budget(runs=args.max_runs, seconds=args.max_time, jobs=args.jobs or default_jobs())


@contextmanager
def oracle_for(target_file: "TargetFile", build: str, args: argparse.Namespace, budget: "Budget") -> Iterator["Oracle"]:
    from faultcap.orders import run_once
    from faultcap.runner.gateway.options import answers_from
    from faultcap.runner.runner import Runner
    from faultcap.search.runs import judged

    answers = answers_from(args.fixtures, args.approve, target_file.target)
    with Runner(target_file, build) as runner:
        yield judged(partial(run_once, runner, answers=answers, cancel=budget.cancel))


def show_attempt(attempt: "Reduction", run: object = None) -> None:
    from faultcap.search.provenance import VERDICT_LABELS

    without = f", without {attempt.summary}" if attempt.removed else ""
    progress(f"{attempt.number:>9}  {attempt.pass_name}{without}: {VERDICT_LABELS[attempt.verdict]}")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def _duration(text: str) -> float:
    from faultcap.spec.common import DURATION, seconds

    if not re.fullmatch(DURATION, text):
        raise argparse.ArgumentTypeError("give a time with its unit, such as 90s or 5m")
    return seconds(text)
