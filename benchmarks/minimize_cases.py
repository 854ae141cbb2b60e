"""The runs and seconds that it takes to minimize real recordings, and to find a real bug by exploring.

Each case's recording is drafted with `faultcap draft` and minimized on the buggy release, and must pass on the fixed.
The Synapse recording shows no error status, so its assertion is added here. The result is then checked with runs of
its own: it fails on the buggy release, passes on the fixed one, and loses the failure when any one step is removed.
Installing the releases, which happens once, is not timed.

`explore` starts from a Synapse recipe that only sends a message and refreshes its token. `disguise` takes each
example's own recipe, counts the recorded values that remain, and runs the result on both releases.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from benchmarks.support import EXAMPLES, FAULTCAP, report
from faultcap.cli.disguising import disguise_here, lines_of
from faultcap.runner.runner import Runner
from faultcap.search.disguise.cases import Subject
from faultcap.search.editing import keep_steps
from faultcap.search.explore import explore
from faultcap.search.failure import Failure
from faultcap.search.flow import Flow
from faultcap.search.minimize import Rules, minimize
from faultcap.search.runs import Budget, Oracle, judged
from faultcap.spec.files.documents import dump
from faultcap.spec.loading import load_recipe, load_target
from faultcap.spec.recipe import Assertion, Recipe
from faultcap.trial import run_trial

MOST_REQUESTS = {"radicale": 3, "kinto": 5, "synapse": 7}


def drafted(case: str, recording: Path) -> Recipe:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "draft.yaml"
        subprocess.run([FAULTCAP, "draft", recording, "--out", out], check=True, stdout=subprocess.DEVNULL)
        recipe = load_recipe(out)
    return replace(recipe, assertions=[stored_once(recipe)]) if case == "synapse" else recipe


def stored_once(recipe: Recipe) -> Assertion:
    """The last reading of the timeline holds one copy of the message whose answer was lost."""
    steps = Flow(recipe).steps
    lost = steps[str(recipe.faults[0].at)].request
    timeline = [name for name, step in steps.items() if step.request and step.request.path.endswith("/messages")][-1]
    assert lost is not None
    copies = f"filter(e, has(e.content.body) && e.content.body == {json.dumps(lost.json['body'])})"  # type: ignore[index]
    return Assertion(id="stored_once", observe=f"size(steps.{timeline}.json.chunk.{copies})", equals=1)


def filters(recipe: Recipe) -> int:
    """The most that one request has."""
    return max(
        len(re.findall(r"<(?:\w+:)?prop-filter", step.request.body or "")) for step in recipe.steps if step.request
    )


def removable_steps(recipe: Recipe, buggy: Oracle) -> list[str]:
    flow, failure = Flow(recipe), Failure([buggy(recipe), buggy(recipe)])
    without = {step: flow.survivors({step}) for step in flow.steps}
    return [step for step, kept in without.items() if kept and not failure.difference(buggy(keep_steps(recipe, kept)))]


def measure_minimize(case: str, recipe: Recipe, buggy: Oracle, fixed: Oracle, show: bool) -> None:
    for oracle in (buggy, fixed):
        oracle(recipe)
    result = minimize(recipe, buggy, Rules(passes_on=fixed))
    print(
        f"\n{case}: {result.before.change_to(result.after)}\n  {result.runs} runs to search, "
        f"{result.confirmation_runs} to confirm, {result.passes_on_runs} on the fixed release, {result.seconds:g} s"
    )
    outcomes = [oracle(result.recipe).result.outcome for oracle in (buggy, fixed)]
    report("  requests", result.after.setup + result.after.steps, at_most=MOST_REQUESTS[case])
    report("  fails on buggy and passes on fixed", outcomes == ["assertion_failed", "passed"], at_least=1)
    report("  steps that could still go", len(removable_steps(result.recipe, buggy)), at_most=0)
    if case == "radicale":
        report(f"  filters, from {filters(recipe)}", filters(result.recipe), at_most=1, at_least=1)
    if show:
        print(dump(result.recipe))


def measure_explore(buggy: Oracle, fixed: Oracle) -> None:
    recipe = load_recipe(EXAMPLES / "synapse" / "send-then-refresh.yaml")
    for name, oracle, target in (("buggy", buggy, {"at_least": 1}), ("fixed", fixed, {"at_most": 0})):
        started = time.perf_counter()
        result = explore(recipe, oracle, state_on_disk=True)
        print(f"\nexplore on synapse, {name}: {result.summary} {time.perf_counter() - started:.0f} s")
        report("  failures", len(result.failures), **target)  # type: ignore[arg-type]


def measure_disguise(case: str, show: bool) -> None:
    target, recipe = load_target(EXAMPLES / case), load_recipe(EXAMPLES / case / "recipe.yaml")
    subject, _, result = disguise_here(Subject([recipe]), target, "buggy", "fixed", Budget())
    print(f"\ndisguise on {case}:", *lines_of(result), sep="\n")
    outcomes = []
    for build in ("buggy", "fixed"):
        with Runner(target, build) as runner:
            outcomes.append(run_trial(runner, subject.recipes[0], repeat=3).result.outcome)
    report("  fails on buggy and passes on fixed", outcomes == ["assertion_failed", "passed"], at_least=1)
    if show:
        print(dump(subject.recipes[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="Radicale only")
    parser.add_argument("--only", choices=[*MOST_REQUESTS, "explore", "disguise"])
    parser.add_argument("--recording", type=Path, help="another recording of the case named by --only")
    parser.add_argument("--show", action="store_true", help="print each minimized recipe")
    args = parser.parse_args()
    for part in [args.only] if args.only else ["radicale"] if args.quick else [*MOST_REQUESTS, "explore", "disguise"]:
        if part == "disguise":
            for case in (*MOST_REQUESTS, "datasette"):
                measure_disguise(case, args.show)
            continue
        folder = EXAMPLES / ("synapse" if part == "explore" else part)
        with Runner(load_target(folder), "buggy") as buggy, Runner(load_target(folder), "fixed") as fixed:
            if part == "explore":
                measure_explore(judged(buggy.run), judged(fixed.run))
            else:
                recipe = drafted(part, args.recording or folder / "recording.har")
                measure_minimize(part, recipe, judged(buggy.run), judged(fixed.run), args.show)


if __name__ == "__main__":
    main()
