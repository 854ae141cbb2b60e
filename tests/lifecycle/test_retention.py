import os
import threading
from datetime import timedelta
from unittest import mock

import pytest
from django.db import connections

from capsules import vault
from capsules.lifecycle.access import services
from capsules.lifecycle.retention import expiring, holds
from capsules.vault import lineage
from faultcap import seam
from tests.lifecycle.support import assert_intact, erase, restore, snapshot, state_of
from tests.support.runs import stored_capsule, stored_run
from tests.support.store import drain


def days(number):
    return seam.pinned(seam.now() + timedelta(days=number))


def test_a_run_expires_unless_a_capsule_needs_it_and_no_snapshot_keeps_it(project, admin, command, tmp_path):
    capsule, lone = stored_capsule(admin), stored_run(admin)
    taken = snapshot(tmp_path)
    assert (
        holds.expiry_of(capsule.run.content) == holds.expiry_of(capsule.sealed_journal) > holds.expiry_of(lone.content)
    )

    with days(89):
        assert command("retention", "--json").json["total"] == 0
    with days(91):
        assert command("retention", "--dry-run", "--json").json["projects"] == {"shop": {"run": 1}}
        assert state_of(lone.content) == "live"
        assert command("retention", "--json").json["projects"] == {"shop": {"run": 1}}
    restore(taken)

    assert [state_of(each) for each in (lone.content, lone.sealed_result)] == ["expired", "expired"]
    vault.require_needs(capsule.content)
    with days(366):
        assert expiring.apply(project) == {"capsule": 1, "run": 1}
    assert_intact(project)


def test_a_pin_holds_what_the_capsule_needs_until_it_ends(project, admin, api):
    with days(-360):
        capsule = stored_capsule(admin)
    client, until = api("analyst"), seam.now() + timedelta(days=30)
    for bad in (seam.now() - timedelta(days=1), seam.now() + timedelta(days=366)):
        assert client.post(f"capsules/{capsule.id}/pin", {"reason": "x", "until": bad}).status_code == 400
    assert client.post(f"capsules/{capsule.id}/pin", {"reason": "Audit", "until": until}).status_code == 200

    assert [(pin["reason"], pin["capsule"]) for pin in client.get("pins").json()["results"]] == [
        ("Audit", str(capsule.id))
    ]
    assert holds.expiry_of(capsule.run.content) == until
    assert api("analyst").delete(f"capsules/{capsule.id}/pin").status_code == 409
    with days(29):
        assert expiring.apply(project) == {}
    with days(31):
        assert expiring.apply(project) == {"capsule": 1, "run": 1}
    assert client.get(f"capsules/{capsule.id}").json()["error"] == "expired"


def test_a_pin_never_outranks_an_erasure(project, admin):
    capsule = stored_capsule(admin, answer={"to": "ann@example.test"})
    services.pin(capsule, "Audit", seam.now() + timedelta(days=1), actor=admin)
    erase(project, "ann@example.test")
    assert state_of(capsule.content) == "erased"


def test_a_pin_made_while_retention_is_planning_holds(project, admin):
    with days(-400):
        capsule = stored_capsule(admin)
    plan = expiring.plan

    def plan_then_pin(policy):
        planned = plan(policy)
        assert planned.due
        services.pin(capsule, "Just in time", seam.now() + timedelta(days=1), actor=admin)
        return planned

    with mock.patch.object(expiring, "plan", plan_then_pin):
        assert expiring.apply(project) == {}


def test_a_policy_is_previewed_versioned_and_applied_through_the_api(project, other_project, admin, api):
    with days(-10):
        mine, theirs = stored_run(admin), vault.seal(other_project, "run", "x")
    client, shorter = api("admin"), {"days": {"run": 5}}
    assert api("approver").put("retention", shorter).status_code == 403
    assert "Did you mean 'run'" in client.put("retention", {"days": {"runs": 5}}).json()["detail"]
    assert client.post("retention/preview", shorter).json() == {"would_expire": {"run": 1}, "held": 0}
    assert client.get("retention").json()["version"] == 0

    versions = [client.put("retention", body).json() for body in (shorter, shorter, {"days": {"capsule": None}})]
    location = client.post("retention/runs")["Location"]
    drain()

    assert [(each["version"], each["days"]["run"]) for each in versions] == [(1, 5), (1, 5), (2, 5)]
    assert client.get(location).json()["expired"] == {"run": 1}
    assert (state_of(mine.content), state_of(theirs)) == ("expired", "live")


def test_overlapping_runs_expire_each_thing_once(project):
    with days(-100):
        vault.seal_many(project, [vault.Draft("run", "x") for _ in range(600)])
    project.operator()
    counts = []

    def apply():
        counts.append(expiring.apply(project).get("run", 0))
        connections.close_all()

    threads = [threading.Thread(target=apply) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(counts), sum(counts)) == (2, 600)


@pytest.mark.sqlite_only
def test_disk_space_comes_back(project, store):

    def size():
        return sum(path.stat().st_size for path in store.rglob("*") if path.is_file())

    expiring.give_space_back()
    empty = size()
    with days(-100):
        vault.seal_many(project, [vault.Draft("run", os.urandom(size)) for size in [20_000, 100_000] * 50])
    full = size()
    expiring.apply_everywhere()
    assert size() - empty < 0.05 * (full - empty)


@pytest.mark.parametrize(("action", "state"), [("revoke", "revoked"), ("suppress", "suppressed")])
def test_withdrawing_a_capsule_cuts_access_at_once(admin, api, action, state):
    capsule, client = stored_capsule(admin), api("admin")
    assert api("analyst").post(f"capsules/{capsule.id}/{action}").status_code == 403
    assert client.post(f"capsules/{capsule.id}/{action}").json()["state"] == state

    for path in ("", "/journal", "/pin"):
        answer = client.get(f"capsules/{capsule.id}{path}")
        assert (answer.status_code, answer.json()["error"]) == (410, state)
    assert api("analyst").post("capsules", {"run": capsule.run_id}).json()["error"] == state
    assert client.get("capsules").json()["results"] == []
    client.post(f"capsules/{capsule.id}/lift")
    assert client.get(f"capsules/{capsule.id}").status_code == (200 if action == "suppress" else 410)


def test_a_reference_is_revoked_for_one_capsule_or_everywhere(admin, api):
    capsule = stored_capsule(admin)
    path = f"capsules/{capsule.id}/references/{capsule.run.content_id}/revoke"
    assert api("admin").post(f"capsules/{capsule.id}/references/{capsule.id}/revoke").status_code == 404
    assert api("approver").post(path, {"everywhere": True}).status_code == 403

    assert api("approver").post(path).status_code == 204
    assert vault.unmet_needs([capsule.content, capsule.run.content]).keys() == {capsule.content_id}
    assert api("admin").post(path, {"everywhere": True}).status_code == 204
    assert api("admin").get(f"runs/{capsule.run_id}").status_code == 410


@pytest.mark.parametrize(("busy", "expected"), [(False, [1, 4, 6]), (True, [1, 2, 3, 4, 5, 6])])
def test_batches_grow_only_while_nobody_is_sealing(project, admin, monkeypatch, busy, expected):
    monkeypatch.setattr(lineage, "BATCH", 1)
    monkeypatch.setattr(expiring, "QUIET_BATCHES", 2)
    with days(-91):
        old = [stored_run(admin) for _ in range(6)]
    young, seen = [stored_run(admin)], []

    def progress(done, **_):
        seen.append(done)
        if busy:
            young.append(stored_run(admin))

    assert expiring.apply(project, progress=progress) == {"run": 6}
    assert seen == expected
    assert {state_of(run.content) for run in old} == {"expired"}
    assert {state_of(run.content) for run in young} == {"live"}
