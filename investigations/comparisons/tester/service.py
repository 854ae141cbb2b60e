"""Answers one replay-and-compare request, scope by scope."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from capsules import vault
from capsules.runs.models import Run
from faultcap.judge.compare.rows import side_of
from faultcap.judge.compare.runs import compare_sides
from faultcap.judge.compare.scopes import ScopeDiff, Verdict, compare_tables, indeterminate, overall
from faultcap.spec.policy import SCOPES, Scope
from investigations.comparisons.policies import policy_in_force
from investigations.comparisons.tester.declared import MAY_BE_DECLARED, ExactRefusal, Upstream, run_not_found, upstreams
from investigations.comparisons.tester.upstream import CutShort, Reader
from projects.actors.tokens import TOKEN_PREFIX
from projects.api.auth import authenticate, bearer_secret
from projects.errors import NotFound
from projects.models import Actor, Role

TENANT_HEADER = "X-StellaOps-TenantId"
ITSELF = "A run compared with itself proves nothing."
ROLES = ("run A", "run B")


class ReplayAndCompare(msgspec.Struct, frozen=True, rename="camel"):
    verdict: Verdict
    run_id_a: str
    run_id_b: str
    per_scope_diffs: list[ScopeDiff]


@dataclass(frozen=True, repr=False)
class Caller:
    authorization: str
    tenant: str | None

    def __post_init__(self) -> None:
        if not self.secret:
            raise ExactRefusal(401, "authorization_required", "Send `Authorization: Bearer TOKEN`.")

    @property
    def secret(self) -> str:
        return bearer_secret(self.authorization)

    @property
    def relayed(self) -> dict[str, str] | None:
        """None if one of Faultcap's own tokens is anywhere in them, however it was quoted."""
        headers = {"Authorization": self.authorization} | ({} if self.tenant is None else {TENANT_HEADER: self.tenant})
        return None if any(TOKEN_PREFIX in value.lower() for value in headers.values()) else headers


def replay_and_compare(caller: Caller, run_ids: tuple[str, str], names: Sequence[str]) -> ReplayAndCompare:
    names = list(dict.fromkeys(names))
    declared = upstreams() if any(name not in SCOPES or name == MAY_BE_DECLARED for name in names) else {}
    built_in = [scope for scope in SCOPES if scope in names and scope not in declared]
    for name in names:
        if name not in SCOPES and name not in declared:
            raise ExactRefusal(400, "unsupported_scope", "It is neither built in nor declared.", scope=name)
    ours = caller.secret.startswith(TOKEN_PREFIX) or len(built_in) == len(names)
    actor = authenticate(caller.secret) if ours else None
    diffs = {diff.scope: diff for diff in _built_in(built_in, run_ids, actor)} if built_in else {}
    diffs |= {name: _upstream(name, declared[name], run_ids, caller) for name in names if name not in diffs}
    # Existing clients get keys and field names. The values stay with whoever may read the runs.
    scopes = [msgspec.structs.replace(diffs[name], differences=[]) for name in names]
    return ReplayAndCompare(overall(scopes), *run_ids, scopes)


def _built_in(scopes: list[Scope], run_ids: tuple[str, str], actor: Actor | None) -> list[ScopeDiff]:
    def unmeasured(reason: str) -> list[ScopeDiff]:
        return [indeterminate(scope, reason, service="Faultcap") for scope in scopes]

    if actor is None:
        return unmeasured("Faultcap's own runs need a Faultcap token, and this credential is another service's.")
    actor.require(Role.VIEWER)
    runs = list(_runs(run_ids, scopes[0], actor))
    if runs[0] == runs[1]:
        return unmeasured(ITSELF)
    sides = []
    for run, role in zip(runs, ROLES, strict=True):
        try:
            recipe = run.recipe
            if not run.outcome:
                return unmeasured(f"Not measured in {role}: it is {run.state}, and has no result.")
            sides.append(side_of(recipe, run.journal()))
        except vault.Gone as gone:
            return unmeasured(f"Not measured in {role}. {gone.detail}")
    return compare_sides(sides[0], sides[1], policy_in_force(actor.project), scopes, ROLES).scopes


def _runs(run_ids: tuple[str, str], scope: str, actor: Actor) -> Iterator[Run]:
    for run_id in run_ids:
        try:
            yield Run.objects.get_for(actor, run_id)
        except NotFound:
            raise run_not_found(run_id, scope) from None


def _upstream(name: str, scope: Upstream, run_ids: tuple[str, str], caller: Caller) -> ScopeDiff:
    def unmeasured(reason: str) -> ScopeDiff:
        return indeterminate(name, reason, service=scope.service, filtering=scope.run_id_filtering)

    if not scope.run_id_filtering:
        return unmeasured(scope.reason)
    if (credentials := caller.relayed) is None:
        return unmeasured("This is a Faultcap token, which is never relayed. Send the service's own credential.")
    if run_ids[0] == run_ids[1]:
        return unmeasured(ITSELF)
    lists, doubts = [], []
    for run_id, other_id, role in zip(run_ids, reversed(run_ids), ROLES, strict=True):
        try:
            lists.append(Reader(name, scope, credentials, run_id).rows())
        except CutShort as sign:
            doubts.append(f"The list for {role} was cut short: {sign}.")
            continue
        if _names_run(lists[-1], other_id):
            doubts.append(f"The list for {role} holds rows of the other run, so the service did not filter by runId.")
    if doubts or not any(lists):
        return unmeasured(" ".join(doubts) or "Both lists are empty, which proves nothing.")
    return compare_tables(name, lists[0], lists[1], scope.key, scope.volatile)


def _names_run(rows: list[Any], run_id: str) -> bool:
    return any(type(row) is dict and row.get("runId") == run_id for row in rows)
