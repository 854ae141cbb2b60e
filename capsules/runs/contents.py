"""What is sealed for a run and for a capsule."""

from typing import Any, Literal

import msgspec

from faultcap.judge.changes import Changes, changes
from faultcap.judge.gaps import placement
from faultcap.judge.opaque import opaque
from faultcap.judge.progress import after_setup, unfired_faults
from faultcap.spec import placeholders
from faultcap.spec.common import Scalar
from faultcap.spec.journal import Journal, RequestSent
from faultcap.spec.recipe import FaultKind, Recipe, flatten
from faultcap.spec.result import Result


class RunInput(msgspec.Struct, frozen=True, kw_only=True):
    recipe: Recipe
    variables: dict[str, Scalar] = {}
    trace_refs: list[Any] = []
    privacy_policy: str | None = None


class Headline(msgspec.Struct, frozen=True):
    """What a list shows, sealed apart so that it never opens a whole recipe."""

    title: str
    reason: str = ""
    variables: dict[str, Scalar] = {}


class CapsuleVersions(msgspec.Struct, frozen=True, kw_only=True):
    build: str | None
    base: str | None
    runner: str
    assertions: str
    privacy_policy: str | None
    """None if the recipe was written, not drafted from a sanitized recording."""


class PrincipalReference(msgspec.Struct, frozen=True):
    """A principal is made afresh for each base, so a capsule names its values and never holds them."""

    name: str
    values: list[str]


class Work(msgspec.Struct, frozen=True, kw_only=True):
    """One step of the workload."""

    step: str
    kind: str
    principal: str | None = None
    method: str | None = None
    path: str | None = None
    idempotency_key: str | None = None


class Placement(msgspec.Struct, frozen=True):
    kind: FaultKind
    at: str
    fired: bool


class CapsuleContents(msgspec.Struct, frozen=True, kw_only=True):
    """All of a capsule but its journal, which is sealed beside it. The recipe's set-up rebuilds the pre-state."""

    format: Literal[1] = 1
    title: str
    target: str
    recipe: Recipe
    result: Result
    versions: CapsuleVersions
    variables: dict[str, Scalar] = {}
    principals: list[PrincipalReference]
    workload: list[Work]
    faults: list[Placement]
    changes: Changes
    trace_refs: list[Any] = []


def contents_of(given: RunInput, result: Result, journal: Journal, title: str | None = None) -> CapsuleContents:
    recipe = given.recipe
    return CapsuleContents(
        title=title or recipe.title or result.reason,
        target=journal.manifest.target,
        recipe=recipe,
        result=result,
        versions=CapsuleVersions(**msgspec.structs.asdict(result.versions), privacy_policy=given.privacy_policy),
        variables=given.variables,
        principals=[
            PrincipalReference(name, sorted(placeholders.names_in(principal)))
            for name, principal in recipe.principals.items()
        ],
        workload=_workload(recipe, journal),
        faults=placements(recipe, journal),
        changes=changes(journal),
        trace_refs=given.trace_refs,
    )


def without_observations(contents: CapsuleContents) -> CapsuleContents:
    """Less all that the target said or stored."""
    result = opaque(contents.result, contents.recipe)
    title = result.reason if contents.title == contents.result.reason else contents.title
    workload = [msgspec.structs.replace(work, path=None, idempotency_key=None) for work in contents.workload]
    return msgspec.structs.replace(contents, title=title, result=result, workload=workload, changes=Changes([], []))


def placements(recipe: Recipe, journal: Journal) -> list[Placement]:
    unfired = unfired_faults(recipe, journal)
    return [
        Placement(fault.kind, placement(fault).removeprefix(f"{fault.kind} at "), index not in unfired)
        for index, fault in enumerate(recipe.faults)
    ]


def _workload(recipe: Recipe, journal: Journal) -> list[Work]:
    sent = {event.step: event for event in reversed(after_setup(journal)) if isinstance(event, RequestSent)}
    steps = {step.id: step for step in flatten(recipe.steps)}
    workload = []
    for step in steps.values():
        principal = step.principal or steps.get(step.retry_of or "", step).principal
        work = Work(step=step.id, kind=step.kind, principal=principal)
        if request := sent.get(step.id):
            key = next((values[0] for name, values in request.headers.items() if "idempotency" in name), None)
            work = msgspec.structs.replace(work, method=request.method, path=request.path, idempotency_key=key)
        workload.append(work)
    return workload
