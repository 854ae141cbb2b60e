"""What `disguise` and `cases add --disguise` share."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from faultcap.cli.searching import show_attempt
from faultcap.orders import run_once
from faultcap.runner.gateway.answers import Answers, FixtureIndex
from faultcap.runner.runner import Runner
from faultcap.search.disguise.cases import Disguised, Player, Rules, Subject, disguise
from faultcap.search.disguise.report import Disguising, Remaining
from faultcap.search.runs import Budget, Run, judged
from faultcap.spec.fixtures import Fixture
from faultcap.spec.recipe import Recipe
from faultcap.spec.target import TargetFile
from faultcap.terminal import progress

SHOWN_CHARACTERS = 200


def disguise_here(
    subject: Subject,
    target_file: TargetFile,
    build: str,
    passes_on: str | None,
    budget: Budget,
    approvals: Mapping[str, str] | None = None,
) -> Disguised:
    target = target_file.target

    def play(runner: Runner, fixtures: Sequence[Fixture], recipe: Recipe) -> Run:
        answers = Answers(fixtures=FixtureIndex(list(fixtures), target), approvals=dict(approvals or {}))
        return judged(partial(run_once, runner, answers=answers, cancel=budget.cancel))(recipe)

    with ExitStack() as stack:

        def player(name: str) -> Player:
            return partial(play, stack.enter_context(Runner(target_file, name)))

        rules = Rules(passes_on=player(passes_on) if passes_on else None, target=target, budget=budget)
        progress(f"Finding the values that it needs on {target.name}, build {build}")
        return disguise(subject, player(build), rules, show_attempt)


def lines_of(report: Disguising) -> list[str]:
    lines = [f"Values: {report.summary}, after {report.runs} runs in {report.seconds:g}s.", *map(_line, report.kept)]
    if report.written:
        lines += ["Read these too, since no run can tell what they give away:", *map(_line, report.written)]
    return lines + report.notes


def _line(remaining: Remaining) -> str:
    more = len(remaining.value) - SHOWN_CHARACTERS
    shown = json.dumps(remaining.value[:SHOWN_CHARACTERS], ensure_ascii=False)
    return f"  {remaining.where}: {shown}" + (f" and {more:,} more characters" if more > 0 else "")
