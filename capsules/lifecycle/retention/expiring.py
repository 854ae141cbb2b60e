"""Applying a retention policy, in batches. Two runs at once, or one cut short, do no harm."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Max

from capsules import jobs, ledger
from capsules.lifecycle.retention import holds, policies
from capsules.lifecycle.retention.models import JOB, RetentionPolicy, RetentionRun
from capsules.vault import lineage, lock
from capsules.vault.kinds import kind_named
from capsules.vault.models import Edge, Relation, Sealed
from capsules.vault.removals import log, scrubbing
from faultcap import seam
from projects.models import Actor, Project, Role

QUIET_BATCHES = 20
LARGEST_BATCH = 5000


@dataclass(frozen=True)
class Plan:
    policy_version: int
    due: dict[UUID, str]
    """Each object's kind, oldest first."""
    held: int
    """Past their period, but pinned, needed or in use."""

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self.due.values()))


def plan(policy: RetentionPolicy) -> Plan:
    project, now = policy.project, seam.now()
    old: dict[UUID, str] = {}
    for kind, days in policies.periods(policy).items():
        if days is not None:
            rows = Sealed.objects.keyed().filter(project=project, kind=kind, is_part=False)
            rows = rows.filter(created_at__lte=now - timedelta(days=days)).order_by("created_at")
            old |= dict.fromkeys(rows.values_list("id", flat=True).iterator(), kind)
    if not old:
        return Plan(policy.version, {}, 0)
    family = lineage.with_parts(old)
    needs = holds.needs_in(project).values_list("parent", "child").iterator()
    needed = {parent for parent, child in needs if parent in family and child not in family}
    held = holds.with_what_they_need(needed | _in_use(old)) | holds.pinned(project)
    due = {sealed_id: kind for sealed_id, kind in old.items() if sealed_id not in held}
    return Plan(policy.version, due, len(old) - len(due))


def _in_use(kinds: dict[UUID, str]) -> set[UUID]:
    used: set[UUID] = set()
    for name in set(kinds.values()):
        if in_use := kind_named(name).in_use:
            for batch in lineage.batches(sealed_id for sealed_id, kind in kinds.items() if kind == name):
                used.update(in_use(batch))
    return used


def apply(project: Project, actor: Actor | None = None, progress: Callable[..., object] = dict) -> dict[str, int]:
    """Gives the counts, by kind, of what expired. The caller then calls `give_space_back`."""
    expired: Counter[str] = Counter()
    # A second pass takes what was in use only by things that the first has taken.
    while counts := _apply_once(project, progress):
        expired += counts
    if expired:
        version = policies.current(project).version
        ledger.record(project, actor, "retention.applied", policy_version=version, expired=dict(expired))
    return dict(expired)


def _apply_once(project: Project, progress: Callable[..., object]) -> Counter[str]:
    with lock.exclusive():
        began, last_edge = seam.now(), Edge.objects.aggregate(last=Max("id"))["last"] or 0
    # Any project's: narrowing them to this one makes SQLite walk all that it holds, for every batch.
    new_needs = Edge.objects.filter(id__gt=last_edge, relation=Relation.NEEDS)
    planned = plan(policies.current(project))
    expired: Counter[str] = Counter()
    for batch in _batches(planned.due):
        with lock.exclusive_briefly():
            if policies.current(project).version != planned.policy_version:
                break
            newly_needed = new_needs.values_list("parent", flat=True)
            newly_pinned = holds.active_pins(project).filter(updated_at__gte=began - timedelta(minutes=5))
            held = holds.with_what_they_need([*newly_needed, *newly_pinned.values_list("content", flat=True)])
            held |= _in_use({sealed_id: planned.due[sealed_id] for sealed_id in batch})
            going = set(Sealed.objects.keyed().filter(id__in=lineage.among(batch)).values_list("id", flat=True)) - held
            if going:
                log.append(project.pk, "expired", list(lineage.with_parts(going)))
        expired.update(planned.due[sealed_id] for sealed_id in going)
        progress(stage="expiring", done=expired.total(), of=len(planned.due))
    return expired


def _batches(due: Collection[UUID]) -> Iterator[list[UUID]]:
    """Small while others are sealing, since they wait for each batch; otherwise a fixed share of what is due.

    Ids are random, so a batch of any size rewrites pages all over each index. A fixed size would make the work grow
    faster than the store.
    """
    share = min(max(len(due) // QUIET_BATCHES, lineage.BATCH), LARGEST_BATCH)
    remaining, size = iter(due), lineage.BATCH
    while batch := list(itertools.islice(remaining, size)):
        newest = lock.newest_key()
        yield batch
        size = share if lock.newest_key() == newest else lineage.BATCH


def give_space_back() -> None:
    scrubbing.scrub_keys_if_due()
    scrubbing.reclaim_space()


def apply_everywhere() -> None:
    for project in Project.objects.all():
        apply(project)
    give_space_back()


@transaction.atomic
def start(*, actor: Actor) -> RetentionRun:
    actor.require(Role.ADMIN)
    return RetentionRun.objects.create(project=actor.project, job=jobs.enqueue(JOB, actor=actor))


def work(attempt: jobs.Attempt) -> None:
    expired = apply(attempt.project, attempt.actor, attempt.progress)
    give_space_back()
    with attempt.finish():
        version = policies.current(attempt.project).version
        RetentionRun.objects.filter(job=attempt.job).update(expired=expired, policy_version=version)
