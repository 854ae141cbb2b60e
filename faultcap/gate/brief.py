"""One case with no recorded text in it, for a reader that such text could mislead, such as a coding agent."""

import re
import shlex
from pathlib import Path
from typing import Any

from faultcap.gate.cases import Contents, Reproduced
from faultcap.judge.opaque import numbered
from faultcap.spec.cel import expressions
from faultcap.spec.recipe import Assertion, AtDatabase, AtDependency, Expected, Fault, Step, flatten, interleaved
from faultcap.spec.result import Record

METHODS = re.compile(r"GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|PROPFIND|PROPPATCH|REPORT|MKCOL|MKCALENDAR|COPY|MOVE")
HIDDEN = "…"


class BriefStep(Record, frozen=True, kw_only=True):
    number: int
    phase: str
    action: str
    expect: list[Expected]
    faults: list[str]


class BriefAssertion(Record, frozen=True, kw_only=True):
    id: str
    kind: str
    observe: str
    expected: dict[str, Any]
    once_failed: bool


class Brief(Record, frozen=True, kw_only=True):
    replay: str
    reproduced: Reproduced
    assertions: list[BriefAssertion]
    steps: list[BriefStep]
    counts: dict[str, int]
    order: str | None = None
    """If two requests are interleaved, the order that is tried first."""
    clock: str | None = None


def brief(contents: Contents, folder: Path, target: str, build: str) -> Brief:
    recipe = contents.minimized or contents.recipe
    file = folder / ("minimized.yaml" if contents.minimized else "recipe.yaml")
    command = ["faultcap", "run", str(file), "--target", target, "--build", build, "--opaque"]
    command += ["--fixtures", str(folder / "fixtures.yaml")] if contents.fixtures else []
    needed = contents.facts.reproduced.runs_needed
    command += ["--repeat", str(needed)] if needed > 1 else []
    phases = [("setup", step) for step in flatten(recipe.setup)] + [("steps", step) for step in flatten(recipe.steps)]
    # A drafted step is named after its recorded path, so steps go by number.
    numbers = {step.id: number for number, (_, step) in enumerate(phases, 1)}
    group = interleaved(recipe)
    steps = [
        BriefStep(
            number=numbers[step.id],
            phase=phase,
            action=_action(step, numbers),
            expect=step.expected_statuses,
            faults=[_fault(fault) for fault in recipe.faults if fault.step == step.id],
        )
        for phase, step in phases
    ]
    return Brief(
        replay=shlex.join(command),
        reproduced=contents.facts.reproduced,
        assertions=[_assertion(assertion, numbers, contents.facts.assertions) for assertion in recipe.assertions],
        steps=steps,
        counts={
            "steps": len(steps),
            "faults": len(recipe.faults),
            "faults_at_dependencies": sum(isinstance(fault.place, AtDependency) for fault in recipe.faults),
            "fixtures": len(contents.fixtures),
            **(
                {"rows": sum(len(rows) for each in recipe.data.values() for rows in each.rows.values())}
                if recipe.data
                else {}
            ),
        },
        order=(str(numbered(group.order, recipe)) if group.order else "none yet") if group else None,
        clock=recipe.clock,
    )


def _fault(fault: Fault) -> str:
    return f"{fault.kind} at a {place.role}" if isinstance(place := fault.place, AtDatabase) else fault.kind


def _action(step: Step, numbers: dict[str, int]) -> str:
    if step.request:
        return step.request.method.upper() if METHODS.fullmatch(step.request.method.upper()) else "request"
    if step.advance:
        return f"advance {step.advance}"
    return f"retry of step {numbers[step.retry_of]}" if step.retry_of else step.kind


def _assertion(assertion: Assertion, numbers: dict[str, int], once_failed: list[str]) -> BriefAssertion:
    observe = re.sub(r"'_*'", f"'{HIDDEN}'", expressions.masked(assertion.observe))
    observe = re.sub(r"\b(steps|streams)\.(\w+)", lambda match: f"{match[1]}.#{numbers.get(match[2], '?')}", observe)
    return BriefAssertion(
        id=assertion.id,
        kind=assertion.kind,
        observe=" ".join(observe.split()),
        expected={key: _without_text(value) for key, value in assertion.expected.items()},
        once_failed=assertion.id in once_failed,
    )


def _without_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_text(item) for item in value]
    return HIDDEN if isinstance(value, str | dict) else value
