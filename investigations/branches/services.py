"""Making a branch, and running on one."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django.db import transaction

from capsules import ledger, runs, vault
from capsules.runs.models import Run
from faultcap.errors import Refusal
from fixtures_app.fixtures import reliance
from fixtures_app.fixtures import services as fixtures
from fixtures_app.fixtures.models import Reach, ToolFixture
from fixtures_app.fixtures.placing import place_for
from fixtures_app.fixtures.replays import put_on_branch
from fixtures_app.live import approvals
from investigations.branches.changes import Change, changed
from investigations.branches.models import Branch
from projects.errors import Conflict, NotFound
from projects.models import AccessScope, Actor, Role

BRANCHES = Branch.objects.select_related("content", "created_by", "project")
LONGEST_NAME = 200


@transaction.atomic
def start_branch(
    earlier: Run,
    name: str,
    change: Change,
    *,
    actor: Actor,
    repeat: int = 1,
    typed: Sequence[dict[str, Any]] = (),
    approve: Sequence[str] = (),
    replaces: ToolFixture | None = None,
) -> tuple[Branch, Run]:
    """`typed` are fixtures for its first run, which win over those that it takes from `earlier`."""
    actor.require(Role.ANALYST)
    if not earlier.outcome:
        raise Conflict("A branch is replayed against a finished run. Wait for this one.", code="run_not_finished")
    plan = changed(earlier, change, repeat)
    branch = _create(name, earlier, earlier.scope, actor, replaces)
    run = _start(branch, plan, earlier, approve, actor)
    for plain in typed:
        fixtures.add_fixture(plain, place_for(Reach.REPLAY, run=run), actor=actor)
    return branch, run


def try_alternative(
    run: Run, fixture: ToolFixture, plain: dict[str, Any], *, actor: Actor, repeat: int | None = None
) -> tuple[Branch, Run]:
    """Run again with one answer changed and nothing else, to see whether the conclusion holds."""
    if not reliance.used_by(run).filter(pk=fixture.pk).exists():
        raise Conflict("This run does not rest on that fixture. Choose one of its finding's.", code="fixture_not_used")
    answer = {key: value for key, value in plain.items() if key not in ("tool", "args", "args_hash")}
    return start_branch(
        run,
        f"Another answer from {fixture.tool}",
        Change(),
        actor=actor,
        repeat=repeat or run.repeat,
        typed=[fixtures.in_place_of(fixture.fixture, answer)],
        replaces=fixture,
    )


@transaction.atomic
def run_again(branch: Branch, *, actor: Actor, repeat: int = 1, approve: Sequence[str] = ()) -> Run:
    vault.require(branch.content)
    latest = branch.runs.first()
    if latest is None:
        raise NotFound("run")
    return _start(branch, changed(latest, Change(), repeat), latest, approve, actor)


def find_branch(given: str, actor: Actor) -> Branch:
    """By its id, or else the newest of that name."""
    if _is_id(given):
        return BRANCHES.get_for(actor, given)
    named = BRANCHES.visible_to(actor).filter(name_key=_name_key(given, actor)).order_by("created_at").last()
    if named is None:
        raise NotFound("branch")
    return named


def branch_for(given: str, plan: runs.Plan, actor: Actor) -> Branch:
    """The branch for a new run, whose plan is fitted to it. A name that is new makes one, with no earlier run."""
    try:
        branch = find_branch(given, actor)
    except NotFound:
        if _is_id(given):
            raise
        branch = _create(given, None, plan.scope, actor)
    vault.require(branch.content)
    if plan.scope not in (None, branch.scope):  # Whoever sees a branch can run its latest recipe again.
        raise Conflict("This run is restricted, and that branch is not in its investigation.", code="restricted")
    plan.scope = branch.scope
    latest = branch.runs.filter(content__state="live").first()
    if latest and (latest.target.name, latest.build) == (plan.target.name, plan.build):
        plan.variables = latest.given.variables
    return branch


def read_names(rows: Iterable[Branch]) -> list[Branch]:
    """The branches, with all their names read in one query."""
    rows = list(rows)
    names = vault.unseal_many((row.content for row in rows), str)
    for row in rows:
        row.name = names.get(row.content_id, "")
    return rows


def _is_id(text: str) -> bool:
    try:
        return bool(UUID(text))
    except ValueError:
        return False


def _create(
    name: str, earlier: Run | None, scope: AccessScope | None, actor: Actor, replaces: ToolFixture | None = None
) -> Branch:
    if not 0 < len(name := name.strip()) <= LONGEST_NAME:
        raise Refusal(f"Give the branch a name of at most {LONGEST_NAME} characters.", code="invalid_name")
    branch = Branch.objects.create(
        project=actor.project,
        scope=scope,
        earlier=earlier,
        replaces=replaces,
        name_key=_name_key(name, actor),
        content=vault.seal(actor.project, "branch", name, derived_from=[earlier.content] if earlier else []),
        created_by=actor,
    )
    ledger.record(actor.project, actor, "branch.created", branch.id, branch.content, earlier=branch.earlier_id)
    return branch


def _name_key(name: str, actor: Actor) -> str:
    return vault.keyed_digest(actor.project, "branch-name", name.strip())


def _start(branch: Branch, plan: runs.Plan, after: Run, approve: Sequence[str], actor: Actor) -> Run:
    run = approvals.start_approved(plan, approve, actor=actor)
    put_on_branch(run, branch.id, after, actor=actor)
    return run
