"""Keep regression cases in git: pull them from a server, add one, or accept edits."""

import argparse
from pathlib import Path
from typing import Any

from faultcap.errors import Refusal
from faultcap.terminal import print_json, progress, say

Report = tuple[dict[str, Any], list[str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from faultcap.gate.server import add_token_argument

    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, function: Any) -> argparse.ArgumentParser:
        sub = actions.add_parser(name, help=function.__doc__, description=function.__doc__)
        sub.add_argument("folder", type=Path, metavar="DIR", help="the folder of cases")
        sub.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON document")
        sub.set_defaults(action=function)
        return sub

    pull = action("pull", _pull)
    pull.add_argument("--server", required=True, metavar="URL", help="the Faultcap server")
    pull.add_argument("--only", metavar="TARGET", help="only the cases of the target with this name")
    add_token_argument(pull)
    add = action("add", _add)
    add.add_argument("recipe", type=Path, help="a recipe that fails")
    add.add_argument("--target", type=Path, required=True, metavar="FILE", help="the target file")
    add.add_argument("--build", required=True, metavar="NAME", help="a build that has the bug")
    add.add_argument("--name", help="the case's folder; by default made from the recipe's title")
    add.add_argument("--repeat", type=int, default=5, metavar="N", help="runs that measure how often it fails (5)")
    add.add_argument("--fixtures", action="append", default=[], metavar="FILE", help="answers for dependencies")
    action("lock", _lock)


def main(args: argparse.Namespace) -> int:
    document, lines = args.action(args)
    if args.json:
        print_json(document)
    else:
        say("\n".join(lines))
    return 0


def _pull(args: argparse.Namespace) -> Report:
    """Write the server's cases into DIR, and remove those that were retired there."""
    from faultcap.gate import folder, server

    corpus = server.fetch(args.server, args.token, args.only, progress)
    removed = folder.mirror(args.folder, corpus.cases, corpus.retired)
    gaps = {case.name: case.gap.reason for case in corpus.cases if case.gap}
    pulled = [case.name for case in corpus.cases if case.contents]
    lines = [f"Pulled {len(pulled)} of {len(corpus.cases)} cases into {args.folder}."]
    lines += [f"  {name} is listed without its files, and blocks the gate: {reason}" for name, reason in gaps.items()]
    lines += [f"  {name} was retired, and is removed." for name in removed]
    return {"cases": pulled, "unavailable": gaps, "removed": removed}, lines


def _add(args: argparse.Namespace) -> Report:
    """Reproduce a failing recipe here, without a store, and keep it in DIR as a case."""
    from faultcap.gate import folder
    from faultcap.gate.cases import Case, Contents, facts_of, name_from
    from faultcap.runner.gateway.answers import Answers, FixtureIndex
    from faultcap.runner.gateway.options import read_fixtures
    from faultcap.runner.runner import Runner
    from faultcap.spec.loading import load_recipe, load_target
    from faultcap.trial import run_trial

    target_file = load_target(args.target)
    target = target_file.target
    recipe = load_recipe(args.recipe, target)
    name = args.name or name_from(recipe.title or args.recipe.stem)
    folder.require_free(args.folder, name)
    fixtures = [fixture for given in args.fixtures for fixture in read_fixtures(given, target).fixtures]
    progress(f"Reproducing {args.recipe} on {target.name}, build {args.build}")
    with Runner(target_file, args.build) as runner:
        result = run_trial(runner, recipe, args.repeat, answers=Answers(fixtures=FixtureIndex(fixtures, target))).result
    if result.outcome != "assertion_failed":
        raise Refusal(
            f"A case must be seen to fail, and on {args.build} this ended {result.outcome}: {result.reason}.",
            code="not_reproduced",
        )
    facts = facts_of(recipe, result, target.name)
    folder.add_case(args.folder, Case(name=name, contents=Contents(facts=facts, recipe=recipe, fixtures=fixtures)))
    seen = f"{facts.reproduced.failed} of {facts.reproduced.runs} runs"
    return {"name": name, "case": facts}, [f"Added {args.folder / name}. It failed {seen} on {args.build}."]


def _lock(args: argparse.Namespace) -> Report:
    """Write cases.lock again, accepting every edit, addition and removal in DIR."""
    from faultcap.gate import folder

    names = folder.relock(args.folder)
    return {"cases": names}, [f"{args.folder / folder.LOCK} now lists {len(names)}: {', '.join(names) or 'no case'}."]
