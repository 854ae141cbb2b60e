"""Reading every payload for a subject. A large search is cut into parts, each a job that any worker can take."""

import io
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from uuid import UUID

import msgspec
from django.db import connection, transaction
from django.db.models import Avg, QuerySet

from capsules import jobs
from capsules.jobs import attempts
from capsules.jobs.models import Job
from capsules.lifecycle.erasure.models import PREVIEW_KIND, SEARCH_JOB, Erasure, SearchPart
from capsules.vault.blobs.storage import spool
from capsules.vault.errors import Corrupt, Gone, Missing
from capsules.vault.keystore import keys
from capsules.vault.matching.decoding import passages
from capsules.vault.matching.subjects import Hasher, Matcher
from capsules.vault.models import Sealed
from capsules.vault.payloads import reading
from faultcap import seam
from faultcap.errors import LimitExceeded
from faultcap.limits import MIB

Progress = Callable[[int, int], object]
ROWS_IN_A_PART = 1000
BYTES_IN_A_PART = 16 * MIB
POLL_SECONDS = 0.05
# Threads of one process share a processor, and together would search more slowly than in turn.
_processor = threading.Lock()


class Searched(msgspec.Struct):
    count: int = 0
    holding: dict[UUID, set[str]] = {}
    """The digests of the needles that each payload holds."""
    unsearchable: set[UUID] = set()
    missing: set[UUID] = set()
    """These lack their key or their blob."""

    def add(self, other: "Searched") -> None:
        self.count += other.count
        self.holding |= other.holding
        self.unsearchable |= other.unsearchable
        self.missing |= other.missing


def rows_of(erasure: Erasure) -> QuerySet[Sealed]:
    return Sealed.objects.keyed().filter(project=erasure.project_id).exclude(kind=PREVIEW_KIND)


def search(erasure: Erasure, progress: Progress, since: datetime | None, meanwhile: Callable[[], object]) -> Searched:
    """`meanwhile` is other work, which is done once the workers have theirs."""
    rows = rows_of(erasure).filter(created_at__gte=since) if since else rows_of(erasure)
    total, searched = rows.count(), Searched()
    # No worker would see jobs that were queued inside a transaction.
    shares = total > ROWS_IN_A_PART and not since and not connection.in_atomic_block
    if not shares:
        meanwhile()
    for result in _shared_out(erasure, meanwhile) if shares else [_read(erasure, rows)]:
        searched.add(result)
        progress(searched.count, max(total, searched.count))
    return searched


def work(attempt: jobs.Attempt) -> None:
    for part in SearchPart.objects.filter(job=attempt.job):
        result = _read(part.erasure, _rows_in(part))
        with attempt.finish():
            SearchPart.objects.filter(pk=part.pk).update(result=msgspec.to_builtins(result))


def _shared_out(erasure: Erasure, meanwhile: Callable[[], object]) -> Iterator[Searched]:
    """Takes parts as a worker does, from the other end of the queue, so the search ends with no worker too."""
    parts = _planned(erasure)
    with transaction.atomic():
        for part in parts:
            part.job = jobs.enqueue(SEARCH_JOB, actor=erasure.actor)
        SearchPart.objects.bulk_create(parts)
    try:
        meanwhile()
        for part in reversed(parts):
            attempts.work(part.job_id)
            yield _result_of(part)
    finally:
        SearchPart.objects.filter(erasure=erasure, job__in=[part.job_id for part in parts]).delete()
        Job.objects.filter(id__in=[part.job_id for part in parts]).delete()


def _result_of(part: SearchPart) -> Searched:
    held = Job.objects.filter(id=part.job_id, state=Job.State.RUNNING)
    while held.filter(due_at__gt=seam.now()).exists():
        time.sleep(POLL_SECONDS)
    result = SearchPart.objects.filter(job=part.job_id).values_list("result", flat=True).first()
    # If its worker died or failed, it is read here: a part that nobody read must never count as free of the subject.
    return _read(part.erasure, _rows_in(part)) if result is None else msgspec.convert(result, Searched)


def _planned(erasure: Erasure) -> list[SearchPart]:
    """Spans of time that together cover all of it, for each kind."""
    parts, rows = [], rows_of(erasure)
    for kind, size in rows.order_by("kind").values_list("kind").annotate(Avg("size")):
        length = min(ROWS_IN_A_PART, BYTES_IN_A_PART // (int(size) + 1) + 1)
        later = times = rows.filter(kind=kind).order_by("created_at").values_list("created_at", flat=True)
        cuts: list[datetime] = []
        while cut := later[length : length + 1].first():
            cuts.append(cut)
            later = times.filter(created_at__gt=cut)
        spans = itertools.pairwise([None, *cuts, None])
        parts += [SearchPart(erasure=erasure, kind=kind, since=since, until=until) for since, until in spans]
    return parts


def _rows_in(part: SearchPart) -> QuerySet[Sealed]:
    span = {"created_at__gte": part.since, "created_at__lt": part.until}
    return rows_of(part.erasure).filter(kind=part.kind, **{name: at for name, at in span.items() if at})


def _read(erasure: Erasure, rows: QuerySet[Sealed]) -> Searched:
    matcher, searched = matcher_for(erasure), Searched()
    with _processor:
        for batch in reading.with_keys(rows):
            for sealed, key in batch:
                try:
                    if digests := held_by(sealed, key, matcher):
                        searched.holding[sealed.id] = digests
                except Gone:
                    continue
                except Missing:
                    searched.missing.add(sealed.id)
                except (Corrupt, LimitExceeded):
                    searched.unsearchable.add(sealed.id)
            searched.count += len(batch)
    return searched


def matcher_for(erasure: Erasure) -> Matcher:
    return Matcher(Hasher(keys.store_secret(), erasure.project_id), erasure.needles)


def held_by(sealed: Sealed, key: bytes | None, matcher: Matcher) -> set[str]:
    with io.BytesIO() if sealed.size < MIB else spool() as plain:
        for chunk in reading.plaintext(sealed, key):
            plain.write(chunk)
        plain.seek(0)
        return matcher.found_in(passages(plain))
