"""A project's retention periods. Saving makes a new version."""

from collections.abc import Mapping
from dataclasses import dataclass

from capsules import ledger
from capsules.lifecycle.retention.models import RetentionPolicy
from capsules.vault import lock
from capsules.vault.kinds import KINDS, Kind
from faultcap.errors import Refusal
from faultcap.spec.files.shapes import suggest
from projects.errors import Conflict
from projects.models import Actor, Project, Role

MOST_DAYS = 36_500
Days = Mapping[str, int | None]


@dataclass(frozen=True)
class Change:
    label: str
    before: str
    after: str


def in_words(days: int | None) -> str:
    return "for ever" if days is None else "1 day" if days == 1 else f"{days:,} days"


def expiring_kinds() -> list[Kind]:
    """The others are settings, such as targets, or parts that go with their owner."""
    return sorted((kind for kind in KINDS.values() if kind.days is not None), key=lambda kind: kind.label)


def current(project: Project) -> RetentionPolicy:
    return RetentionPolicy.objects.filter(project=project).order_by("-version").first() or RetentionPolicy(
        project=project
    )


def periods(policy: RetentionPolicy) -> dict[str, int | None]:
    return {kind.name: policy.days.get(kind.name, kind.days) for kind in expiring_kinds()}


def draft(project: Project, days: Days, longest_pin_days: int | None = None) -> RetentionPolicy:
    """The next version, unsaved. A kind that is not named keeps its period."""
    before = current(project)
    known = periods(before)
    if unknown := sorted(days.keys() - known.keys()):
        raise Refusal(
            f"`days` names a kind that has no retention period. {suggest(unknown[0], known)}", code="unknown_kind"
        )
    return RetentionPolicy(
        project=project,
        version=before.version + 1,
        days=known | dict(days),
        longest_pin_days=longest_pin_days or before.longest_pin_days,
    )


def changes(before: RetentionPolicy, after: RetentionPolicy) -> list[Change]:
    old, new = periods(before), periods(after)
    every = [Change(kind.label, in_words(old[kind.name]), in_words(new[kind.name])) for kind in expiring_kinds()]
    every.append(Change("Longest pin", in_words(before.longest_pin_days), in_words(after.longest_pin_days)))
    return [change for change in every if change.before != change.after]


def save(policy: RetentionPolicy, *, actor: Actor, based_on: int | None = None) -> RetentionPolicy:
    actor.require(Role.ADMIN)
    with lock.in_turn(f"retention/{actor.project_id}"):
        before = current(actor.project)
        if policy.version != before.version + 1 or based_on not in (None, before.version):
            raise Conflict(f"The policy is now at version {before.version}. Look at it again.", code="policy_changed")
        if not changes(before, policy):
            return before
        policy.author = actor
        policy.save()
        ledger.record(actor.project, actor, "retention.changed", policy.id, version=policy.version)
    return policy
