"""Make a regression case from an error report and a read-only copy of the data. Exits 4 if it is not reproduced."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from faultcap.cli.answers import add_answer_arguments
from faultcap.errors import Refusal
from faultcap.terminal import one_line, print_json, progress, say

if TYPE_CHECKING:
    from faultcap.cut.result import Cut
    from faultcap.spec.target import TargetFile

NOT_REPRODUCED = 4
ASKED_FOR = {"user": "--user ID", "body": "--body FILE"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("report", type=Path, help="a Sentry event, an OTLP trace or a HAR")
    add("--target", type=Path, required=True, metavar="FILE", help="the target file")
    add("--build", required=True, metavar="NAME", help="a build that has the bug")
    add(
        "--from",
        dest="source",
        required=True,
        metavar="SOURCE",
        help="a postgresql:// or mysql:// URL, a dump, or a SQLite file",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="the folder of cases")
    add("--user", metavar="ID", help="who to sign in, if the report does not say")
    add("--body", type=Path, metavar="FILE", help="the request's body, if the report lacks it")
    add("--value", action="append", default=[], metavar="NAME=VALUE", help="a field that the SDK filtered out")
    add("--passes-on", metavar="NAME", help="a build that has the fix: the case gets the rows that it needs")
    add("--name", help="the case's folder; one that was cut from the same report is replaced")
    add("--database", metavar="NAME", help="which of the target's databases the source is")
    add("--max-rows", type=int, metavar="N", help="how many rows may be read (20,000; of SQLite 500,000)")
    add("--source-timeout", type=float, default=30, metavar="SECONDS", help="for each query to the source (30)")
    add_answer_arguments(parser)


def main(args: argparse.Namespace) -> int:
    from faultcap.cut.cutting import Options, cut
    from faultcap.drafting.reports import report_in
    from faultcap.importers.reading import read_file
    from faultcap.runner.gateway.options import answers_from
    from faultcap.runner.runner import Runner
    from faultcap.spec.loading import load_target

    target_file = load_target(args.target)
    report = report_in(read_file(args.report), _supplied(args))
    if args.name:
        _name(args, args.name, report.occurred_at)
    stages: set[str] = set()

    def show(outcome: "Cut") -> None:
        if outcome.stage not in stages:
            stages.add(outcome.stage)
            progress(f"{outcome.stage.replace('_', ' ').capitalize()} ({outcome.rows.read:,} rows read so far)")

    options = Options(
        database=args.database,
        passes_on=args.passes_on,
        most_rows=args.max_rows,
        source_seconds=args.source_timeout,
        answers=answers_from(args.fixtures, args.approve, target_file.target),
        on_progress=show,
    )
    with Runner(target_file, args.build) as runner:
        outcome = cut(report, args.source, runner, options)
    case = _write(args, outcome, target_file) if outcome.reproduced else None
    if args.json:
        shown = (name for name in outcome.__struct_fields__ if name not in ("recipe", "result"))
        print_json({"case": case and case.name, **{name: getattr(outcome, name) for name in shown}})
    else:
        say("\n".join(map(one_line, _lines(outcome, case))))
    return 0 if case else NOT_REPRODUCED


def _write(args: argparse.Namespace, outcome: "Cut", target_file: "TargetFile") -> Path:
    from faultcap.gate import folder
    from faultcap.gate.cases import name_from
    from faultcap.gate.proofs import new_case
    from faultcap.runner.gateway.options import read_fixtures

    assert outcome.recipe
    assert outcome.result
    name = _name(args, args.name or name_from(outcome.recipe.steps[-1].id), outcome.reported_at)
    fixtures = [fixture for given in args.fixtures for fixture in read_fixtures(given, target_file.target).fixtures]
    folder.add_case(args.out, new_case(name, outcome.recipe, fixtures, outcome.result, target_file))
    return args.out / name


def _name(args: argparse.Namespace, name: str, reported_at: datetime | None) -> str:
    """A case that was cut from this same report is replaced. Any other keeps its name."""
    from faultcap.gate import folder

    for candidate in (name, *(() if args.name else (f"{name}-{number}" for number in range(2, 1000)))):
        if not (args.out / candidate).exists():
            break
        with suppress(Refusal):
            cut_from = [each.reported_at for each in folder.read_contents(args.out / candidate).recipe.data.values()]
            if cut_from == [reported_at and reported_at.isoformat()]:
                return candidate
    folder.require_free(args.out, candidate)
    return candidate


def _lines(outcome: "Cut", case: Path | None) -> Iterator[str]:
    if case is None:
        yield f"Not reproduced. {outcome.reason}"
        for need in outcome.needs:
            yield f"  Give {ASKED_FOR.get(need.name, f'--value {need.name}=VALUE')}."
        return
    yield outcome.reason
    yield f"Wrote {case}: {outcome.rows.kept:,} of the {outcome.rows.read:,} rows read, after {outcome.runs:,} runs."
    yield "Every recorded value is made up" + (
        ", apart from these and the ids:" if outcome.kept else ", apart from the ids."
    )
    yield from (f"  {each.where}: {each.value[:200]}" for each in outcome.kept)


def _supplied(args: argparse.Namespace) -> dict[str, str]:
    if any("=" not in each for each in args.value):
        raise Refusal("--value takes NAME=VALUE.", code="bad_usage")
    supplied = dict(each.split("=", 1) for each in args.value)
    supplied |= {"user": args.user} if args.user else {}
    return supplied | ({"body": args.body.read_text("utf-8-sig")} if args.body else {})
