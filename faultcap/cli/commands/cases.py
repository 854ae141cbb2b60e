"""Keep regression cases in git: pull or push them, add one, prove them, or accept edits."""

import argparse
from pathlib import Path
from typing import Any

from faultcap.errors import Refusal
from faultcap.terminal import print_json, progress, say

Report = tuple[dict[str, Any], list[str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from faultcap.gate.cases import REPEAT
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
    pull.add_argument("--target", type=Path, metavar="FILE", help="also lock the seeds and probes of this target file")
    add_token_argument(pull)
    repeat_help = f"runs that measure how often it fails ({REPEAT}, or 1 if it interleaves)"
    add = action("add", _add)
    add.add_argument("recipe", type=Path, help="a recipe that fails")
    add.add_argument("--target", type=Path, required=True, metavar="FILE", help="the target file")
    add.add_argument("--build", required=True, metavar="NAME", help="a build that has the bug")
    add.add_argument("--name", help="the case's folder; by default made from the recipe's title")
    add.add_argument("--repeat", type=int, metavar="N", help=repeat_help)
    add.add_argument("--fixtures", action="append", default=[], metavar="FILE", help="answers for dependencies")
    add.add_argument("--disguise", action="store_true", help="keep only the recorded values that the failure needs")
    add.add_argument("--passes-on", metavar="BUILD", help="with --disguise, a build on which the case must pass")
    prove, approve = action("prove", _prove), action("approve", _approve)
    prove.add_argument("--case", action="append", default=[], metavar="NAME", help="only this case")
    approve.add_argument("case", nargs="+", metavar="NAME", help="the cases")
    approve.add_argument("--reason", required=True, help="why, for whoever reviews the change")
    for sub in (prove, approve):
        sub.add_argument("--target", type=Path, required=True, metavar="FILE", help="the target file")
        sub.add_argument("--build", metavar="NAME", help="a build with the bug, to remember in place of the old one")
        sub.add_argument("--repeat", type=int, metavar="N", help=repeat_help)
    push = action("push", _push)
    push.add_argument("--server", required=True, metavar="URL", help="the Faultcap server")
    push.add_argument("--case", action="append", default=[], metavar="NAME", help="this case, even if it was pushed")
    push.add_argument("--build", metavar="NAME", help="a registered build with the bug; by default the case's own")
    add_token_argument(push)
    action("lock", _lock)


def main(args: argparse.Namespace) -> int:
    document, lines = args.action(args)
    if args.json:
        print_json(document)
    else:
        say("\n".join(lines))
    return 1 if document.get("unproved") else 0


def _pull(args: argparse.Namespace) -> Report:
    """Write the server's cases into DIR, and remove those that were retired there."""
    from msgspec.structs import replace

    from faultcap.gate import folder, server
    from faultcap.gate.proofs import proof_of
    from faultcap.gate.uses import Uses
    from faultcap.spec.loading import load_target

    target_file = load_target(args.target) if args.target else None
    only = args.only or (target_file.target.name if target_file else None)
    corpus = server.fetch(args.server, args.token, only, progress)
    cases = [
        replace(case, proof=proof_of(case.contents, Uses(target_file))) if target_file and case.contents else case
        for case in corpus.cases
    ]
    removed = folder.mirror(args.folder, cases, corpus.retired)
    gaps = {case.name: case.gap.reason for case in corpus.cases if case.gap}
    pulled = [case.name for case in corpus.cases if case.contents]
    lines = [f"Pulled {len(pulled)} of {len(corpus.cases)} cases into {args.folder}."]
    lines += [f"  {name} is listed without its files, and blocks the gate: {reason}" for name, reason in gaps.items()]
    lines += [f"  {name} was retired, and is removed." for name in removed]
    return {"cases": pulled, "unavailable": gaps, "removed": removed}, lines


def _add(args: argparse.Namespace) -> Report:
    """Reproduce a failing recipe here, without a store, and keep it in DIR as a case."""
    from faultcap.cli.disguising import disguise_here, lines_of
    from faultcap.gate import folder
    from faultcap.gate.cases import name_from, usual_repeat
    from faultcap.gate.proofs import new_case
    from faultcap.runner.gateway.answers import Answers, FixtureIndex
    from faultcap.runner.gateway.options import read_fixtures
    from faultcap.runner.runner import Runner
    from faultcap.search.disguise.cases import Subject
    from faultcap.search.runs import Budget
    from faultcap.spec.loading import load_recipe, load_target
    from faultcap.trial import run_trial

    if args.passes_on and not args.disguise:
        raise Refusal("--passes-on checks a disguise, so give --disguise too.", code="bad_usage")
    target_file = load_target(args.target)
    target = target_file.target
    recipe = load_recipe(args.recipe, target)
    name = args.name or name_from(recipe.title or args.recipe.stem)
    folder.require_free(args.folder, name)
    fixtures = [fixture for given in args.fixtures for fixture in read_fixtures(given, target).fixtures]
    report = None
    if args.disguise:
        subject, _, report = disguise_here(
            Subject([recipe], fixtures), target_file, args.build, args.passes_on, Budget()
        )
        if report.ending == "cancelled":
            raise KeyboardInterrupt
        [recipe], fixtures = subject.recipes, list(subject.fixtures)
        name = args.name or name_from(recipe.title or args.recipe.stem)
    progress(f"Reproducing {args.recipe} on {target.name}, build {args.build}")
    repeat = usual_repeat(recipe) if args.repeat is None else args.repeat
    with Runner(target_file, args.build) as runner:
        result = run_trial(runner, recipe, repeat, answers=Answers(fixtures=FixtureIndex(fixtures, target))).result
    if result.outcome != "assertion_failed":
        raise Refusal(
            f"A case must be seen to fail, and on {args.build} this ended {result.outcome}: {result.reason}.",
            code="not_reproduced",
        )
    case = new_case(name, recipe, fixtures, result, target_file)
    folder.add_case(args.folder, case)
    assert case.contents
    facts = case.contents.facts
    seen = f"{facts.reproduced.failed} of {facts.reproduced.runs} runs"
    lines = [f"Added {args.folder / name}. It failed {seen} on {facts.reproduced}."]
    lines += lines_of(report) if report else ["It holds the recipe's values as they are. --disguise replaces them."]
    return {"name": name, "case": facts, "disguise": report}, lines


def _prove(args: argparse.Namespace) -> Report:
    """Run each case on the build that it failed on, with today's seeds and probes. Exits 1 unless it fails again."""
    return _prove_each(args, None)


def _approve(args: argparse.Namespace) -> Report:
    """Let an edited case through without a proof, where the build that it failed on cannot run it."""
    if not args.reason.strip():
        raise Refusal("Give a --reason for the reviewer.", code="bad_usage")
    return _prove_each(args, args.reason.strip())


def _prove_each(args: argparse.Namespace, approval: str | None) -> Report:
    from faultcap.gate import folder
    from faultcap.gate.proving import prove
    from faultcap.spec.loading import load_target
    from faultcap.terminal import one_line

    target_file = load_target(args.target)
    if not (cases := folder.chosen(folder.read_as_they_are(args.folder), args.case)):
        raise Refusal(f"{args.folder} has no cases, so nothing would be proved.", code="no_cases")
    found = []
    for case in cases:
        progress(f"Proving {case.name}")
        found.append(prove(args.folder, case, target_file, args.build, args.repeat, approval))
    unproved = [each.name for each in found if each.proof == "unproved"]
    lines = [
        one_line(f"{'!' if each.name in unproved else ' '} {each.proof:<9}{each.name}: {each.reason}", 600)
        for each in found
    ]
    lines.append(
        f"{len(unproved)} of {len(found)} unproved. The others are in {args.folder / folder.LOCK} as they are now."
    )
    return {"cases": found, "unproved": unproved}, lines


def _push(args: argparse.Namespace) -> Report:
    """Offer the cases that were made in DIR to the server, which reproduces each for an approver."""
    from faultcap.gate import folder, server

    cases = [case for case in folder.chosen(folder.read_cases(args.folder), args.case) if args.case or not case.id]
    for case in cases:
        if case.gap or case.proof is None:
            reason = case.gap.reason if case.gap else f"it is not in {folder.LOCK}"
            raise Refusal(f"{case.name} cannot be pushed: {reason}.", code="case_not_locked")
    pushed = {}
    for case in cases:
        assert case.contents
        build = args.build or case.contents.facts.reproduced.build
        answer = server.push(args.server, args.token, server.Push(name=case.name, build=build, contents=case.contents))
        folder.note_id(args.folder, case.name, str(answer.id))
        pushed[case.name] = answer
    lines = [f"Pushed {name}. An approver decides on it at {answer.url}" for name, answer in pushed.items()]
    return {"cases": pushed}, lines or [f"Every case in {args.folder} came from a server, or was pushed before."]


def _lock(args: argparse.Namespace) -> Report:
    """Write cases.lock again, accepting every edit, addition and removal in DIR. It proves nothing."""
    from faultcap.gate import folder

    names = folder.relock(args.folder)
    return {"cases": names}, [f"{args.folder / folder.LOCK} now lists {len(names)}: {', '.join(names) or 'no case'}."]
