"""Writers and removals take their locks in one order, so neither can deadlock with the other."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, connections, transaction

from capsules import vault
from capsules.ledger.models import LedgerEntry
from capsules.lifecycle.retention import expiring
from capsules.vault import lock
from faultcap import seam
from investigations.anomalies import headings, triage
from investigations.anomalies.models import Anomaly
from tests.lifecycle.support import assert_intact, erase, has_key, state_of
from tests.support.store import ProjectClient
from tests.support.story import Story

TAKES_A_LOCK = re.compile(r"^(INSERT|UPDATE|DELETE)|FOR (NO KEY )?UPDATE|advisory")
HELD = """SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
          AND (classid::bigint << 32 | objid::bigint) = %s"""


def test_a_removal_inside_a_writers_transaction_is_applied_when_it_commits(project):
    owner = vault.seal(project, "note", "x")
    part = vault.seal(project, "note", "y", part_of=owner)

    with transaction.atomic():
        with pytest.raises(RuntimeError, match="deadlock"), lock.exclusive():
            pass
        vault.destroy(project, [owner])
        assert (has_key(part), state_of(part)) == (False, "live")
        with pytest.raises(vault.Gone):
            vault.unseal(part)

    assert (state_of(owner), state_of(part)) == ("deleted", "deleted")


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")
def test_every_writer_holds_the_vaults_lock_before_any_other(project, tmp_path):
    held = []

    def watch(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        if connection.in_atomic_block and TAKES_A_LOCK.search(sql):
            held.append((connection.connection.execute(HELD, [lock.NUMBER]).fetchone()[0] > 0, sql))
        return result

    with connection.execute_wrapper(watch):
        Story(project, tmp_path).tell()

    assert len(held) > 500
    assert [sql for had_it, sql in held if not had_it] == []


def test_writers_go_on_beside_retention_and_erasure(project, api):
    admin, over = api("admin"), threading.Event()

    def write(number):
        client, statuses = ProjectClient(admin.actor, admin.token), []

        def send(method, route, body=None):
            answer = getattr(client, method)(route, body)
            statuses.append(answer.status_code)
            return answer.json().get("id") if answer.content else None

        for turn in range(5):
            report = {"title": "Lost", "source": "support", "fingerprint": [f"{number}/{turn}"]}
            if anomaly := send(
                "post", "anomalies", report | {"payload": {"email": f"p{turn}-{number % 2}@example.test"}}
            ):
                send("post", f"anomalies/{anomaly}/dismiss", {"reason": "Known"})
                if investigation := send("post", f"anomalies/{anomaly}/admit", {}):
                    send("post", f"investigations/{investigation}/notes", {"text": "Seen"})
            send("delete", f"tokens/{send('post', 'tokens', {'role': 'viewer', 'name': f't{number}-{turn}'})}")
        connections.close_all()
        return statuses

    def expire(turn):
        with seam.pinned(seam.now() + timedelta(days=100)):
            expiring.apply(project)

    def remove(once):
        for turn in range(1000):
            once(turn)
            if over.wait(0.05):
                break
        connections.close_all()

    with ThreadPoolExecutor(6) as threads:
        removers = [
            threads.submit(remove, expire),
            threads.submit(remove, lambda turn: turn < 5 and erase(project, f"p{turn}-0@example.test")),
        ]
        try:
            statuses = {status for each in threads.map(write, range(4)) for status in each}
        finally:
            over.set()
        for remover in removers:
            remover.result()

    assert {201, 204} <= statuses
    assert max(statuses) < 500
    assert LedgerEntry.objects.filter(action="retention.applied").exists()
    assert_intact(project)


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")
def test_two_moves_at_once_on_anomalies_that_lost_their_headings_do_not_wait_for_each_other(project, api):
    admin, both_locked = api("admin"), threading.Barrier(2, timeout=20)

    def report(name, who):
        body = {"title": f"{name} {who}", "source": "support", "fingerprint": [name]}
        return admin.post("anomalies", body | {"payload": {"email": f"{who}@example.test"}}).json()["id"]

    ids = {report(name, who) for name in ("One", "Two") for who in ("first", "second")}
    erase(project, "first@example.test")
    assert Anomaly.objects.filter(lost_heading=True).count() == 2

    def resolve(anomaly_id):
        try:
            with transaction.atomic():
                Anomaly.objects.select_for_update(no_key=True).get(pk=anomaly_id)
                both_locked.wait()
                return headings.of(triage.resolve(anomaly_id, actor=admin.actor)).title
        finally:
            connections.close_all()

    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(resolve, ids)) == {"One second", "Two second"}
