"""An erasure's row and ledger entries, made from the erasure log: as it happens, and again after a restore."""

from collections import Counter

from capsules import jobs, ledger
from capsules.lifecycle.erasure.models import JOB, Erasure
from capsules.vault.removals import operations
from capsules.vault.removals.log import Entry
from projects.models import Actor, Project


def _actor(project: Project, entry: Entry) -> Actor:
    return project.actors.filter(id=entry.facts["actor"]).first() or project.operator()


def begun(entry: Entry) -> None:
    if project := Project.objects.filter(id=entry.project).first():
        actor, facts = _actor(project, entry), entry.facts
        Erasure.objects.create(
            id=entry.ids[0],
            project=project,
            created_at=entry.at,
            of=facts["scope"],
            actor=actor,
            job=jobs.enqueue(JOB, actor=actor),
            sought=facts["sought"],
            capsule_id=facts["capsule"],
            sealed_id=facts["sealed"],
        )
        ledger.record(project, actor, "erasure.begun", entry.ids[0], of=facts["scope"], log_entry=entry.seq)


def erased(entry: Entry) -> None:
    if erasure := Erasure.objects.filter(id=entry.facts["erasure"]).first():
        tally, facts = erasure.tally, entry.facts
        for name in ("kinds", "types"):
            tally[name] = dict(Counter(tally.get(name)) + Counter(facts.get(name)))
        for name in ("rowless", "unsearchable"):
            tally[name] = tally.get(name, 0) + facts.get(name, 0)
        tally["oldest"] = min(filter(None, (tally.get("oldest"), facts.get("oldest"))), default=None)
        erasure.save(update_fields=["tally"])


def finished(entry: Entry) -> None:
    if erasure := Erasure.objects.filter(id=entry.ids[0]).first():
        erasure.receipt, erasure.repeat_due = entry.facts["receipt"], True
        erasure.save(update_fields=["receipt", "repeat_due"])
        total = entry.facts["receipt"]["total"]
        ledger.record(erasure.project, None, "erasure.finished", erasure.id, destroyed=total, log_entry=entry.seq)


def lifted(entry: Entry) -> None:
    if erasure := Erasure.objects.filter(id=entry.ids[0]).first():
        erasure.lifted_at, erasure.repeat_due, erasure.sought = entry.at, False, []
        erasure.save(update_fields=["lifted_at", "repeat_due", "sought"])
        operations.hold_back(erasure.project, erasure.id, ())
        ledger.record(erasure.project, _actor(erasure.project, entry), "erasure.lifted", erasure.id)
