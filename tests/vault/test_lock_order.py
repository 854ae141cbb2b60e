"""Writers and removals take their locks in one order, so neither can deadlock with the other."""

import re
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial
from graphlib import TopologicalSorter

import pytest
from django.db import connection, connections, transaction

from capsules import ledger, runs, vault
from capsules.ledger.models import LedgerEntry
from capsules.lifecycle.retention import expiring
from capsules.vault import lock
from capsules.vault.keystore import keys
from faultcap import seam
from faultcap.spec.loading import load_target
from fixtures_app.requirements import services as requirements
from investigations.anomalies import headings, triage
from investigations.anomalies.models import Anomaly
from investigations.workflow import access, history
from investigations.workflow.models import Investigation
from investigations.workflow.reproduction import recipes
from projects.models import Project
from tests.lifecycle.support import assert_intact, erase, has_key, state_of
from tests.support.engine import write_target
from tests.support.refunds import ASKS, calling, days, started
from tests.support.serving import eventually
from tests.support.store import ProjectClient, drain
from tests.support.story import TWICE, Story

TAKES_A_LOCK = re.compile(r"^(INSERT|UPDATE|DELETE)|FOR (NO KEY )?UPDATE|advisory")
HELD = """SELECT array_agg(mode), min(virtualtransaction) FROM pg_locks
          WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND (classid::bigint << 32 | objid::bigint) = %s"""
ON_POSTGRESQL = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")


def at_once(*writers):
    def write(writer):
        with closing(connections["default"]), closing(connections["keys"]):
            return writer()

    with ThreadPoolExecutor(len(writers)) as threads:
        return list(threads.map(write, writers))


def meet_unless_kept_out(barrier):
    with suppress(threading.BrokenBarrierError):
        barrier.wait(1)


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


@ON_POSTGRESQL
def test_every_writer_takes_the_vaults_lock_first_the_ledgers_last_and_rows_in_one_order(project, tmp_path):
    writers, held = defaultdict(list), []

    def watch(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        if connection.in_atomic_block and TAKES_A_LOCK.search(sql):
            modes, number = connection.connection.execute(HELD, [lock.NUMBER]).fetchone()
            held.append((bool(modes), sql))
            if modes and "ExclusiveLock" not in modes and context["cursor"].rowcount:
                writers[number].append(sql)
        return result

    with connection.execute_wrapper(watch):
        Story(project, tmp_path).tell()

    assert len(held) > 500
    assert [sql for had_it, sql in held if not had_it] == []
    order, decisions = TopologicalSorter(), 0
    for statements in writers.values():
        made, locked = set(), []
        for sql in statements:
            if table := re.search(r'(?:INTO|UPDATE|FROM) "?(\w+)', sql):
                assert "capsules_ledgerentry" not in made or table[1] == "capsules_ledgerentry", sql
                if sql.startswith("INSERT"):
                    made.add(table[1])  # Nobody else can see those rows, so nobody waits for them.
                elif table[1] not in (*made, *locked):
                    order.add(table[1], *locked)
                    locked.append(table[1])
        decisions += "capsules_ledgerentry" in made
    assert decisions > 50
    assert len([*order.static_order()]) > 10


@ON_POSTGRESQL
def test_a_decision_that_goes_on_to_an_investigation_does_not_deadlock_with_a_note_in_it(project, api):
    admin, both_began = api("admin"), threading.Barrier(2, timeout=20)
    anomaly = admin.post("anomalies", {"title": "Lost", "source": "support"}).json()["id"]
    investigation = Investigation.objects.get(pk=admin.post(f"anomalies/{anomaly}/admit", {}).json()["id"])

    @transaction.atomic
    def write(first):
        first()
        both_began.wait()
        return history.record(investigation, admin.actor, "noted", text="Seen").number

    firsts = [lambda: ledger.record(project, None, "run.finished"), lambda: access.lock(investigation, admin.actor)]
    assert len(set(at_once(*(partial(write, first) for first in firsts)))) == 2
    assert_intact(project)


def test_a_ledger_entry_stands_or_falls_with_its_part_of_a_transaction(project, monkeypatch):
    def actions():
        return [*LedgerEntry.objects.filter(action__startswith="try.").order_by("seq").values_list("action", flat=True)]

    with transaction.atomic():
        ledger.record(project, None, "try.first")
        with suppress(KeyError), transaction.atomic():
            ledger.record(project, None, "try.undone")
            raise KeyError
        ledger.record(project, None, "try.second")
    assert actions() == ["try.first", "try.second"]

    @transaction.atomic
    def decide():
        Project.objects.update(slug="changed")
        ledger.record(project, None, "try.unsigned")

    with monkeypatch.context() as patch:
        patch.setattr(keys, "sign", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            decide()
    assert (actions(), Project.objects.get().slug) == (["try.first", "try.second"], project.slug)
    assert_intact(project)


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


@ON_POSTGRESQL
def test_two_moves_at_once_on_anomalies_that_lost_their_headings_do_not_wait_for_each_other(project, api):
    admin, both_locked = api("admin"), threading.Barrier(2, timeout=20)

    def report(name, who):
        body = {"title": f"{name} {who}", "source": "support", "fingerprint": [name]}
        return admin.post("anomalies", body | {"payload": {"email": f"{who}@example.test"}}).json()["id"]

    ids = {report(name, who) for name in ("One", "Two") for who in ("first", "second")}
    erase(project, "first@example.test")
    assert Anomaly.objects.filter(lost_heading=True).count() == 2

    @transaction.atomic
    def resolve(anomaly_id):
        Anomaly.objects.select_for_update(no_key=True).get(pk=anomaly_id)
        both_locked.wait()
        return headings.of(triage.resolve(anomaly_id, actor=admin.actor)).title

    assert set(at_once(*(partial(resolve, each) for each in ids))) == {"One second", "Two second"}


@ON_POSTGRESQL
def test_a_writer_waits_for_a_row_that_it_points_at_before_it_takes_the_ledgers_lock(project, api):
    admin, both_began = api("admin"), threading.Barrier(2, timeout=20)
    anomaly = admin.post("anomalies", {"title": "Lost", "source": "support"}).json()["id"]
    other = admin.post("anomalies", {"title": "Slow", "source": "support"}).json()["id"]

    @transaction.atomic
    def hold():
        Anomaly.objects.select_for_update().get(pk=anomaly)
        both_began.wait()
        eventually(lambda: connection.connection.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
        ledger.record(project, None, "try.held")

    @transaction.atomic
    def point():
        both_began.wait()
        Anomaly.objects.filter(pk=other).update(merged_into=anomaly)
        ledger.record(project, None, "try.pointed")

    at_once(hold, point)

    tried = LedgerEntry.objects.filter(action__startswith="try.").order_by("seq")
    assert [entry.action for entry in tried] == ["try.held", "try.pointed"]


@ON_POSTGRESQL
def test_two_answers_that_each_resume_the_others_run_take_turns(project, api, tmp_path, monkeypatch):
    admin, both_locked, real = api("admin"), threading.Barrier(2), requirements._lock
    body = calling(project, tmp_path, ("policy", {"order": 1}), policy=ASKS)
    waiting = [started(admin, body)["paused_requirement"] for _ in range(2)]
    monkeypatch.setattr(requirements, "_lock", lambda row: (real(row), meet_unless_kept_out(both_locked)))

    def answer(requirement):
        client = ProjectClient(admin.actor, admin.token)
        return client.post("fixtures", days(30, requirement=requirement, scope="project")).status_code

    assert sorted(at_once(*(partial(answer, each) for each in waiting))) == [201, 409]


@ON_POSTGRESQL
def test_a_minimization_does_not_replace_a_recipe_that_is_saved_as_it_ends(project, tmp_path, monkeypatch):
    story, has_checked, real = Story(project, tmp_path), threading.Event(), recipes.adopt
    runs.register_target(load_target(write_target(tmp_path / "target", base="copy")), actor=project.operator())
    anomaly = story.do("anomalies", {"title": "Stored twice", "source": "support"})["id"]
    one = f"investigations/{story.do(f'anomalies/{anomaly}/admit')['id']}"
    story.do(f"{one}/verify")
    story.do(f"{one}/recipes", {"recipe": TWICE})
    story.do(f"{one}/reproduce", {"target": "app", "build": "faulty", "repeat": 1})
    story.client.post(f"{one}/minimize", {"max_runs": 12})
    saved = threading.Barrier(2)

    def adopt(*given, **named):
        has_checked.set()
        meet_unless_kept_out(saved)
        return real(*given, **named)

    def save():
        assert has_checked.wait(120)
        assert story.client.post(f"{one}/recipes", {"recipe": TWICE | {"title": "Mine"}}).status_code == 201
        meet_unless_kept_out(saved)

    monkeypatch.setattr(recipes, "adopt", adopt)
    at_once(drain, save)

    assert Investigation.objects.get().current.written.recipe.title == "Mine"
