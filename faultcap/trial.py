"""Runs a recipe and judges it. `run` is the way in from Python; see docs/python.md."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from faultcap import limits
from faultcap.errors import Cancelled, Refusal
from faultcap.judge import repeats
from faultcap.judge.outcome import judge
from faultcap.orders import run_once
from faultcap.spec.journal import Journal
from faultcap.spec.loading import load_recipe, load_target
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Result

if TYPE_CHECKING:
    from faultcap.runner.runner import Runner


class Trial(msgspec.Struct, frozen=True):
    """One or more runs of a recipe on one build."""

    result: Result
    journals: list[Journal]
    deciding: int
    """The index of the run that `result` shows."""

    @property
    def journal(self) -> Journal:
        return self.journals[self.deciding]

    @property
    def passed(self) -> bool:
        return self.result.outcome == "passed"

    def __bool__(self) -> bool:
        # Otherwise `assert run(...)` would hold whatever happened.
        raise TypeError("A trial is neither true nor false. Use trial.passed or trial.result.outcome.")


def check_repeat(repeat: int) -> None:
    most = limits.limit("repeats")
    if not 1 <= repeat <= most:
        raise Refusal(
            f"The number of runs must be from 1 to {most}, not {repeat}. {limits.setting('repeats')} sets the limit.",
            code="invalid_repeat",
        )


def run_trial(
    runner: "Runner",
    recipe: Recipe,
    repeat: int = 1,
    on_result: Callable[[int, Result], None] | None = None,
    **run_options: Any,
) -> Trial:
    """Run `repeat` times, each in a new workspace. `on_result` gets each run's number, from 1, and its result.

    A trial always holds every run that was asked for: one that is cancelled raises, since a part could read as a pass.
    """
    check_repeat(repeat)
    cancel = run_options.get("cancel")
    journals, results = [], []
    for number in range(1, repeat + 1):
        journals.append(run_once(runner, recipe, **run_options))
        results.append(judge(recipe, journals[-1]))
        if on_result:
            on_result(number, results[-1])
        if cancel is not None and cancel.is_set():
            raise Cancelled
    return Trial(repeats.combine(results), journals, repeats.deciding(results))


def run(
    recipe: str | os.PathLike[str],
    *,
    target: str | os.PathLike[str],
    build: str,
    repeat: int = 1,
    fixtures: Iterable[str | os.PathLike[str]] = (),
    approve: Iterable[str] = (),
) -> Trial:
    """What `faultcap run` does. Raises a Refusal for a bad file or argument, and never for what the target does."""
    from faultcap.runner.gateway.options import answers_from
    from faultcap.runner.runner import Runner

    target_file = load_target(Path(target))
    loaded = load_recipe(Path(recipe), target_file.target)
    answers = answers_from(map(str, fixtures), list(approve), target_file.target)
    with Runner(target_file, build) as runner:
        return run_trial(runner, loaded, repeat, answers=answers)
