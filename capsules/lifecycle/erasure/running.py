"""Carrying an erasure out. Every step can be repeated, so after a crash it simply starts again."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from uuid import UUID

from capsules import jobs, ledger
from capsules.jobs.models import Job
from capsules.lifecycle.erasure import finding, previewing, receipts
from capsules.lifecycle.erasure.models import JOB, PREVIEW_KIND, Erasure
from capsules.vault import lineage, lock
from capsules.vault.errors import Incomplete
from capsules.vault.models import DataKey, Sealed
from capsules.vault.removals import log, operations, scrubbing, sweeping
from faultcap import seam

Report = Callable[[str, int, int], object]
"""Is told the stage, and how much of it is done."""
MOST_ROUNDS = 10


def quietly(stage: str, done: int, of: int) -> None:
    pass


def work(attempt: jobs.Attempt) -> None:
    reported = 0.0

    def report(stage: str, done: int, of: int) -> None:
        nonlocal reported
        if time.monotonic() - reported > 0.5 or done == of:
            attempt.progress(stage=stage, done=done, of=of)
            reported = time.monotonic()

    if erasure := Erasure.objects.filter(job=attempt.job).first():
        carry_out(erasure, report)


def carry_out(erasure: Erasure, report: Report = quietly) -> None:
    if erasure.dry_run:
        if not erasure.is_done:
            previewing.prepare(erasure, partial(report, "searching"))
    elif erasure.repeat_due:
        _repeat(erasure, report)
    elif not erasure.is_done:
        last_search = _destroy_until_nothing_is_found(erasure, report)
        if erasure.of == Erasure.Of.PROJECT:
            _destroy_pseudonym_keys(erasure)
        report("scrubbing_the_key_store", 0, 0)
        scrubbing.scrub_keys()
        scrubbing.reclaim_space()
        _finish(erasure, last_search)
    erasure.refresh_from_db()


def _destroy_until_nothing_is_found(erasure: Erasure, report: Report) -> finding.Found:
    previews = Sealed.objects.keyed().filter(project=erasure.project_id, kind=PREVIEW_KIND)
    for stage in ("searching", *["searching_again"] * MOST_ROUNDS):
        operations.destroy(erasure.project, previews.all())
        found = finding.find(erasure, partial(report, stage))
        if not destroy(erasure, found, report):
            return found
    raise Incomplete("Each search still finds more to erase. Retry when the project is quieter.")


def destroy(erasure: Erasure, found: finding.Found, report: Report = quietly) -> int:
    """Gives the number of keys destroyed."""
    # What goes only by lineage goes first, in one entry: after a crash, the rest can be found again and it could not.
    portions = [found.carried, *lineage.batches([*found.direct, *found.unsearchable])]
    destroyed, total = 0, len(found.with_rows)
    for portion in portions:
        with lock.exclusive_briefly():
            destroyed += _destroy_rows(erasure, found, portion)
        report("destroying_keys", destroyed, total)
    for batch in lineage.batches(found.rowless):
        with lock.exclusive_briefly():
            # Under the exclusive lock, a key that still has no row is not one that a report is about to use.
            if rowless := sweeping.without_rows(batch):
                log.append(erasure.project_id, "erased", rowless, erasure=str(erasure.id), rowless=len(rowless))
                destroyed += len(rowless)
    with lock.exclusive():
        operations.hold_back(erasure.project, erasure.id, found.held_back)
    return destroyed


def _destroy_rows(erasure: Erasure, found: finding.Found, ids: Iterable[UUID]) -> int:
    kinds, oldest = previewing.census(lineage.reach(ids, down=finding.CARRIED_DOWN))
    if oldest:
        log.append(
            erasure.project_id,
            "erased",
            list(kinds),
            erasure=str(erasure.id),
            kinds=dict(Counter(kinds.values())),
            types=dict(Counter(name for sealed_id in kinds for name in found.direct.get(sealed_id, ()))),
            unsearchable=len(found.unsearchable & kinds.keys()),
            oldest=oldest.isoformat(),
        )
    return len(kinds)


def _destroy_pseudonym_keys(erasure: Erasure) -> None:
    """So that a pseudonym which someone copied out can never be traced back."""
    held = DataKey.objects.filter(project_id=erasure.project_id, makes_pseudonyms=True)
    with lock.exclusive():
        if ids := list(held.values_list("id", flat=True)):
            log.append(erasure.project_id, "erased", ids, erasure=str(erasure.id))


def _finish(erasure: Erasure, last_search: finding.Found) -> None:
    with lock.exclusive():
        log.catch_up()
        erasure.refresh_from_db()
        if not erasure.is_done:
            receipt = receipts.signed(erasure, last_search)
            log.append(erasure.project_id, "erasure_finished", [erasure.id], receipt=receipt)
            Erasure.objects.filter(id=erasure.id).update(repeat_due=bool(last_search.held_back))
            end_waiting_job(erasure)


def _repeat(erasure: Erasure, report: Report) -> None:
    """The restored data may hold something that the erasure never saw, if the store was rolled back when it ran."""
    found = finding.find(erasure, partial(report, "searching"))
    destroyed = destroy(erasure, found, report)
    scrubbing.scrub_keys()
    with lock.exclusive():
        Erasure.objects.filter(id=erasure.id).update(repeat_due=bool(found.held_back))
        ledger.record(
            erasure.project, None, "erasure.repeated", erasure.id, destroyed=destroyed, held_back=len(found.held_back)
        )
        end_waiting_job(erasure)


def end_waiting_job(erasure: Erasure) -> None:
    """A command does the work itself, and leaves the job nothing to do."""
    Job.objects.filter(id=erasure.job_id, state=Job.State.QUEUED).update(state=Job.State.FINISHED, ended_at=seam.now())


def outstanding() -> list[Erasure]:
    real = Erasure.objects.filter(dry_run=False).order_by("created_at")
    return list(real.filter(receipt__isnull=True) | real.filter(repeat_due=True))


def finish_outstanding() -> None:
    for erasure in outstanding():
        carry_out(erasure)


def requeue(erasure: Erasure) -> None:
    with lock.shared():
        erasure.job = jobs.enqueue(JOB, actor=erasure.actor)
        erasure.save(update_fields=["job"])


def resume_outstanding() -> None:
    for erasure in outstanding():
        if erasure.job.has_ended:
            requeue(erasure)
        else:
            Job.objects.filter(id=erasure.job_id, state=Job.State.QUEUED).update(due_at=seam.now())
