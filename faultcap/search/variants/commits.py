"""Variants in which a write's commit goes wrong in the database."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from faultcap.search.failure import failed_assertions
from faultcap.search.flow import inputs_of_check
from faultcap.search.runs import Run
from faultcap.search.variants.variant import Baseline, Variant, answers, spliced, with_fault
from faultcap.search.writes import is_repeatable
from faultcap.spec.recipe import At, Fault, FaultKind, Recipe, Until

SERIALIZATION_FAILURE = "40001"
MOST_COMMITS = 10
RETRIED_WITHIN = "5s"
HAPPENS: dict[FaultKind, str] = {
    "lose_ack": "succeeds and its answer is lost",
    "drop_request": "never reaches the database",
    "error": f"fails with {SERIALIZATION_FAILURE}",
}


def commit_faults(baseline: Baseline) -> Iterator[Variant]:
    for _, step, request in baseline.writes():
        commits = [each for each in baseline.statements[step.id] if each.commits]
        for index, commit in enumerate(commits[:MOST_COMMITS]):
            number = sum(each.database == commit.database for each in commits[: index + 1])
            at = At(database=commit.database, step=step.id, statement="commit", occurrence=number)
            for kind, happens in HAPPENS.items():
                fault = Fault(kind=kind, at=at, code=SERIALIZATION_FAILURE if kind == "error" else None)
                # With no key, a client may send a write again only if none of it was stored.
                retried = is_repeatable(request) or (index == 0 and kind != "lose_ack")
                yield Variant(
                    f"commit {number} of {step.id} on {commit.database} {happens}",
                    step.id,
                    frozenset({step.id}),
                    partial(_with_commit_fault, step_id=step.id, fault=fault, retried=retried),
                    partial(_rightly_reported, step_id=step.id, status=baseline.statuses[step.id]),
                    may_fail=frozenset() if retried else frozenset({step.id}),
                )


def _with_commit_fault(recipe: Recipe, step_id: str, fault: Fault, retried: bool) -> Recipe:
    if retried:
        conflict = "" if fault.kind == "lose_ack" else " && response.status != 409"
        until = Until(check=f"response.status < 500{conflict}", within=RETRIED_WITHIN)
        recipe = spliced(recipe, step_id, lambda step: [replace(step, until=until)])
    return with_fault(recipe, fault)


def _rightly_reported(run: Run, step_id: str, status: int) -> str | None:
    """A target that says that the write failed, or was already made, has not promised what the recipe asserts."""
    got = next((answer.status for answer in reversed(answers(run)) if answer.step == step_id), status)
    failed = {result.id for result in failed_assertions(run)}
    excused = {
        each.id
        for each in run.recipe.assertions
        if each.kind == "product" and (got >= 400 or ("step", step_id) in inputs_of_check(each.observe))
    }
    if got != status and failed and failed <= excused:
        return f"{step_id} answered {got}, as it may, and {min(failed)} takes it to answer {status}"
    return None
