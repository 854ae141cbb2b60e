import threading
from datetime import timedelta

import pytest
from django.db import connections

from capsules import jobs, vault
from capsules.jobs import attempts, registry, upkeep
from capsules.jobs.models import Job, Schedule
from capsules.vault.models import ProjectMark, Sealed
from faultcap import seam
from faultcap.errors import Refusal
from projects.errors import Conflict
from tests.support.store import drain, signed_in


@pytest.fixture
def queue(analyst, monkeypatch):
    def enqueue(work, **options):
        monkeypatch.setitem(registry.HANDLERS, "trial", None)
        jobs.handler("trial", **options)(work)
        return jobs.enqueue("trial", actor=analyst)

    return enqueue


def store_result(attempt):
    with attempt.finish():
        vault.seal(attempt.project, "result", "done")


def results():
    return Sealed.objects.filter(kind="result").count()


def fresh(job):
    return Job.objects.get(pk=job.pk)


def later(**delta):
    return seam.pinned(seam.now() + timedelta(**delta))


def test_a_message_delivered_to_many_workers_gives_one_result(queue):
    job = queue(store_result)

    def deliver():
        attempts.work(job.id)
        connections.close_all()

    workers = [threading.Thread(target=deliver) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()

    assert (fresh(job).state, fresh(job).attempts, results()) == ("finished", 1, 1)


def test_a_worker_that_lost_its_lease_commits_nothing(queue):
    job = queue(store_result)
    stalled = attempts.claim(job.id)
    with later(minutes=5):
        upkeep.reclaim_lost_jobs()
        successor = attempts.claim(job.id)

    stalled.work()
    assert (fresh(job).state, results()) == ("running", 0)

    successor.work()
    assert (fresh(job).state, results()) == ("finished", 1)


def test_a_job_that_keeps_killing_its_worker_fails(queue):
    job = queue(store_result, attempts=2)
    for minutes in (5, 10):
        with later(minutes=minutes - 4):
            assert attempts.claim(job.id)
        with later(minutes=minutes):
            upkeep.reclaim_lost_jobs()

    assert (fresh(job).state, fresh(job).error) == ("failed", "worker_lost")


def test_an_erasure_that_overtakes_an_attempt_makes_it_start_again(queue, project):
    started = []

    def work(attempt):
        started.append(attempt)
        ProjectMark.objects.update_or_create(pk=project.pk, defaults={"erasure_counter": 1})
        store_result(attempt)

    job = queue(work, attempts=1)
    drain()

    assert (len(started), fresh(job).state, results()) == (2, "finished", 1)


def test_a_refusal_fails_the_job_and_its_words_are_sealed(queue, api):
    def refuse(attempt):
        raise Refusal("The recipe does not fail.", code="not_failing")

    job = queue(refuse)
    drain()

    shown = api("viewer").get(f"jobs/{job.id}").json()
    assert (shown["state"], shown["error"], shown["detail"]) == ("failed", "not_failing", "The recipe does not fail.")


def test_a_fault_is_tried_again_and_then_fails(queue):
    job = queue(lambda attempt: 1 / 0, attempts=2)
    attempts.work(job.id)
    assert fresh(job).state == "queued"

    with later(minutes=1):
        attempts.work(job.id)
    assert (fresh(job).state, fresh(job).error) == ("failed", "internal_error")


def test_a_paused_job_resumes_once(queue):
    def pause(attempt):
        with attempt.pause():
            pass

    job = queue(pause)
    drain()

    assert fresh(job).state == "paused"
    assert [jobs.resume(job), jobs.resume(job)] == [True, False]


def test_cancelling_stops_a_running_job(queue, analyst):
    def work(attempt):
        jobs.cancel(attempt.job, actor=analyst)
        assert attempt.cancel.wait(60)

    job = queue(work)
    drain()

    assert fresh(job).state == "cancelled"


def test_a_cancelled_job_never_starts_and_a_finished_one_cannot_be_cancelled(queue, api, analyst):
    waiting, done = queue(store_result), queue(store_result)

    assert api().post(f"jobs/{waiting.id}/cancel").json()["state"] == "cancelled"
    drain()

    assert results() == 1
    with pytest.raises(Conflict, match="already finished"):
        jobs.cancel(done, actor=analyst)


def test_a_shutdown_hands_the_job_back_unspent(queue, monkeypatch):
    monkeypatch.setattr(attempts, "shutting_down", threading.Event())

    def work(attempt):
        attempts.shutting_down.set()
        assert attempt.cancel.wait(60)
        store_result(attempt)

    job = queue(work)
    attempts.work(job.id)

    assert (fresh(job).state, fresh(job).attempts, results()) == ("queued", 0, 0)


def test_the_polled_fragment_loses_its_trigger_when_the_work_ends(queue, analyst):
    job, browser = queue(store_result), signed_in(analyst)
    assert "hx-trigger" in browser.get(f"/p/shop/jobs/{job.id}").text

    drain()

    assert "hx-trigger" not in browser.get(f"/p/shop/jobs/{job.id}/status").text


def test_queueing_does_not_wait_for_a_broker_that_hangs(api, monkeypatch):
    released, sent = threading.Event(), []
    monkeypatch.setattr("faultcap_site.celery.app.send_task", lambda *_, **__: (sent.append(1), released.wait(60)))

    answers = [api().post("ledger/verify", {"deep": True}).status_code for _ in range(3)]
    released.set()

    assert (answers, len(sent)) == ([202] * 3, 1)


def test_a_periodic_task_runs_once_a_period_however_many_workers_tick(store, monkeypatch):
    ran = []
    monkeypatch.setitem(registry.PERIODIC, "tidy", (60, lambda: ran.append(1)))

    upkeep.run_if_due("tidy")
    upkeep.run_if_due("tidy")
    assert len(ran) == 1

    with later(seconds=61):
        upkeep.run_if_due("tidy")
    assert len(ran) == 2
    assert Schedule.objects.get().succeeded_at
