"""Replace the recorded values in a failing recipe with made-up ones, but for those that it needs."""

import argparse
from pathlib import Path

from faultcap.cli.searching import add_search_arguments, budget_from
from faultcap.terminal import print_json, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_search_arguments(parser, runs_help="stop after N runs of candidates, and keep the values that are untried")
    parser.add_argument("--passes-on", metavar="BUILD", help="a build on which the result must pass")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="where to write it; fixtures go to NAME.fixtures.yaml"
    )


def main(args: argparse.Namespace) -> int:
    import msgspec

    from faultcap.cli.disguising import disguise_here, lines_of
    from faultcap.cli.main import INTERRUPTED
    from faultcap.cli.outputs import reserve
    from faultcap.runner.gateway.options import answers_from, read_fixtures
    from faultcap.search.disguise.cases import Subject
    from faultcap.spec.files.documents import dump
    from faultcap.spec.fixtures import FixturesFile
    from faultcap.spec.loading import load_recipe, load_target

    target_file = load_target(args.target)
    target = target_file.target
    recipe = load_recipe(args.recipe, target)
    fixtures = [fixture for given in args.fixtures or () for fixture in read_fixtures(given, target).fixtures]
    inputs = (args.recipe, args.target, *(args.fixtures or ()))
    reserve(args.out, inputs)
    fixtures_out = reserve(args.out.with_suffix(".fixtures.yaml") if fixtures else None, inputs)
    approvals = answers_from((), args.approve, target).approvals
    subject = Subject([recipe], fixtures)
    result, _, report = disguise_here(subject, target_file, args.build, args.passes_on, budget_from(args), approvals)
    args.out.write_text(dump(result.recipes[0]), encoding="utf-8")
    if fixtures_out:
        fixtures_out.write_text(dump(FixturesFile(format=1, fixtures=list(result.fixtures))), encoding="utf-8")
    if args.json:
        files = {"recipe": str(args.out), "fixtures": fixtures_out and str(fixtures_out)}
        print_json({**msgspec.to_builtins(report), **files})
    else:
        say("\n".join([f"\nWrote {args.out}{f' and {fixtures_out}' if fixtures_out else ''}.", *lines_of(report)]))
    return INTERRUPTED if report.ending == "cancelled" else 0
