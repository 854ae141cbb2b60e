import io
import json
import os
import threading
from unittest import mock

import pytest
from django.db import connections

from capsules import ledger, runs, vault
from capsules.lifecycle.backups import keybackups
from capsules.lifecycle.erasure import finding, services
from capsules.lifecycle.erasure.models import Erasure
from capsules.lifecycle.restoring import from_key_backup
from capsules.vault.errors import Incomplete
from capsules.vault.models import DataKey, Sealed
from capsules.vault.payloads import reading, sealing
from capsules.vault.removals import scrubbing
from faultcap.errors import Refusal
from faultcap.privacy.pseudonyms import Pseudonyms
from tests.lifecycle.support import (
    assert_intact,
    erase,
    files_holding,
    has_key,
    kinds_holding,
    snapshot,
    state_of,
)
from tests.support.engine import cli
from tests.support.runs import stored_capsule
from tests.support.store import drain

ANN = "ann@example.test"


def test_only_the_subject_goes_and_only_in_its_project(project, other_project):
    ann, joann = (vault.seal(project, "note", f"From {name}") for name in (ANN.upper(), f"jo{ANN}"))
    user, order = (vault.seal(project, "note", {field: 4812}) for field in ("user_id", "order_id"))
    disguised = vault.seal(project, "note", Pseudonyms(vault.pseudonym_key(project)).of("Ann@example.test"))
    declared = vault.seal(project, "note", "says nothing of her", subjects=[f"email:{ANN}"])
    elsewhere = vault.seal(other_project, "note", ANN)

    receipt = erase(project, ANN, "user_id:4812", "phone:555 0100 222").receipt

    assert [state_of(each) for each in (ann, user, disguised, declared)] == ["erased"] * 4
    assert [state_of(each) for each in (joann, order, elsewhere)] == ["live"] * 3
    assert [(each["type"], each["records"], each["result"]) for each in receipt["identifiers"]] == [
        ("email", 3, "erased"),
        ("user_id", 1, "erased"),
        ("phone", 0, "nothing found"),
    ]
    assert_intact(project)


def test_each_edge_carries_what_it_should(project):
    raw = vault.seal(project, "raw_artifact", b"opaque")
    hers, his = (vault.seal(project, "evidence", name, extracted_from=[raw]) for name in (ANN, "bob"))
    run = vault.seal(project, "run", "r")
    vault.seal(project, "journal", ANN, part_of=run)
    comparison = vault.seal(project, "comparison", "c", derived_from=[run])
    minimized = vault.seal(project, "capsule", "m", refers_to=[run])
    vault.seal(project, "pin_reason", ANN, part_of=minimized)

    erase(project, ANN)

    assert [has_key(each) for each in (raw, hers, run, comparison)] == [False] * 4
    assert [has_key(each) for each in (his, minimized)] == [True] * 2
    assert [reference.state for reference in vault.references(minimized)] == ["erased"]
    vault.require_needs(minimized)


def test_what_is_revoked_suppressed_or_damaged_is_erased_too(project):
    revoked, suppressed, damaged = (vault.seal(project, "note", ANN) for _ in range(3))
    vault.revoke(project, [revoked])
    vault.suppress(project, [suppressed])
    Sealed.objects.filter(id=damaged.id).update(inline=b"rubbish that cannot be opened")
    receipt = erase(project, ANN).receipt
    assert not DataKey.objects.filter(makes_pseudonyms=False).exists()
    assert "Unsearchable payloads" in [each["store"] for each in receipt["stores"]]


def test_later_reports_are_turned_away_until_the_suppression_is_lifted(project):
    erasure = erase(project, ANN, "user_id:4812")
    drafts = [
        vault.Draft("note", "see /u/ANN%40example.test"),
        vault.Draft("note", "x", subjects=["user_id:4812"]),
        vault.Draft("note", {"to": f"jo{ANN}", "order": 4812}),
    ]
    assert [bool(sealed) for sealed in vault.seal_many(project, drafts)] == [False, False, True]
    with pytest.raises(vault.Suppressed):
        vault.seal_file(project, "raw_artifact", io.BytesIO(ANN.encode()))

    services.lift(erasure, actor=project.operator())

    assert all(vault.seal_many(project, drafts))


@pytest.mark.sqlite_only
def test_neither_the_keys_nor_the_identifier_are_in_any_file(project, store):
    # Churn leaves copies of rows in pages that have split, which `secure_delete` alone does not clear.
    drafts = [vault.Draft("note", ANN if number % 3 else "bob", words=f"n{number}") for number in range(900)]
    hers = [sealed.id for number, sealed in enumerate(vault.seal_many(project, drafts)) if number % 3]
    wrapped = [bytes(key.wrapped) for key in DataKey.objects.filter(id__in=hers)]
    plain = list(reading.keys_of(hers).values())
    assert files_holding(store, *wrapped)

    erase(project, ANN)

    assert files_holding(store, *wrapped, *plain, ANN.encode()) == []


def test_an_erasure_that_races_new_reports_leaves_none_behind(project):
    started, stop, failures = threading.Event(), threading.Event(), []

    def report():
        try:
            while not stop.is_set():
                kept = vault.seal_many(project, [vault.Draft("note", ANN), vault.Draft("note", "bob")])[1]
                others.append(kept)
                started.set()
                stop.wait(0.01)
        except Exception as error:
            failures.append(error)
        finally:
            connections.close_all()

    others, threads = [], [threading.Thread(target=report) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        assert started.wait(60)
        assert erase(project, ANN).receipt["total"] > 0
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert (failures, kinds_holding(ANN)) == ([], set())
    assert len(vault.unseal_many(others)) == len(others)


def test_an_upload_that_an_erasure_overtakes_is_not_stored(project):
    place = sealing._place

    def erase_meanwhile(*args):
        erase(project, ANN)
        place(*args)

    with mock.patch.object(sealing, "_place", erase_meanwhile), pytest.raises(vault.Overtaken):
        vault.seal_file(project, "raw_artifact", io.BytesIO(ANN.encode() + b" " + os.urandom(100_000)))
    assert not DataKey.objects.filter(makes_pseudonyms=False).exists()


def test_something_built_on_the_subject_during_the_search_goes_too(project):
    source, late = vault.seal(project, "base", ANN), []
    find = finding.find

    def find_then_build(*args):
        found = find(*args)
        if not late:
            late.append(vault.seal(project, "run", "opaque", derived_from=[source]))
        return found

    seen = vault.erasure_counter(project)
    with mock.patch.object(finding, "find", find_then_build):
        erase(project, ANN)
    assert state_of(late[0]) == "erased"
    with pytest.raises(vault.Overtaken):
        vault.require_no_erasure_since(project, seen)


def test_the_receipt_lists_what_is_out_of_reach_and_can_be_checked_offline(project, admin, tmp_path):
    capsule = stored_capsule(admin, answer={"to": ANN})
    ledger.record(project, admin, "capsule.exported", capsule.id, capsule.content)
    snapshot(tmp_path)
    backup = keybackups.back_up(tmp_path / "keys")

    receipt = erase(project, ANN).receipt

    assert "ann" not in json.dumps({**receipt, "signature": "", "public_key": ""}).lower().replace("cannot", "")
    assert (len(receipt["snapshots"]), [each["id"] for each in receipt["key_backups"]]) == (1, [str(backup.id)])
    assert [(each["object"], each["actor"]) for each in receipt["exports"]] == [(str(capsule.id), str(admin.id))]
    file = tmp_path / "receipt.json"
    for document, key, code in [
        (receipt, vault.public_key(), 0),
        ({**receipt, "total": 0}, vault.public_key(), 1),
        (receipt, "A" * 43 + "=", 1),
        ({"receipt": None}, vault.public_key(), 2),
    ]:
        file.write_text(json.dumps(document, indent=1, sort_keys=True), encoding="utf-8-sig")
        assert cli("receipt", file, "--key", key).returncode == code


def test_erasing_a_capsule_takes_its_run_unless_another_capsule_stands_on_it(project, admin, api):
    first = stored_capsule(admin)
    second = runs.seal_capsule(first.run, actor=admin, title="Again")
    client = api("admin")
    assert client.delete(f"capsules/{first.id}").status_code == 204
    assert client.get(f"capsules/{first.id}").status_code == 410
    assert client.delete(f"capsules/{first.id}").status_code == 410
    assert [state_of(each.content) for each in (first.run, second)] == ["live", "live"]
    erase(project, capsule=second.id)
    assert [state_of(each.content) for each in (first.run, second)] == ["erased", "erased"]


def test_erasing_a_project_needs_its_name_and_closes_it(project, other_project, api):
    mine, theirs = (vault.seal(each, "note", "x") for each in (project, other_project))
    client = api("admin")
    assert client.post("erasures", {"project": "other"}).json()["error"] == "not_confirmed"
    assert client.post("erasures", {"project": "shop"}).status_code == 202
    drain()
    assert (state_of(mine), state_of(theirs)) == ("erased", "live")
    with pytest.raises(vault.Gone, match="This project was erased"):
        vault.seal(project, "note", "x")


def restore_keys(path):
    with from_key_backup.checked(path) as backup:
        from_key_backup.restore(backup)


def test_a_projects_pseudonym_key_goes_with_the_project_and_with_nothing_else(project, other_project, tmp_path):
    mine, theirs = map(vault.pseudonym_key, (project, other_project))
    erase(project, ANN)
    assert vault.pseudonym_key(project) == mine
    keybackups.back_up(tmp_path / "keys")

    services.do_here(services.begin(services.describe(actor=project.operator(), project=True)))
    restore_keys(tmp_path / "keys")

    assert not DataKey.objects.filter(project_id=project.pk).exists()
    assert vault.pseudonym_key(project) != mine
    assert vault.pseudonym_key(other_project) == theirs


def test_a_pseudonym_is_found_under_a_key_that_was_lost_replaced_and_then_restored(project, tmp_path):
    def disguised():
        return vault.seal(project, "note", Pseudonyms(vault.pseudonym_key(project)).of(ANN))

    earlier = disguised()
    keybackups.back_up(tmp_path / "keys")
    DataKey.objects.all().delete()
    later = disguised()
    restore_keys(tmp_path / "keys")

    receipt = erase(project, ANN).receipt

    assert (state_of(earlier), state_of(later), receipt["identifiers"][0]["records"]) == ("erased", "erased", 2)


def test_the_api_previews_then_refuses_a_stale_preview_then_erases(project, api):
    vault.seal(project, "note", {"email": ANN, "user_id": 4812})
    client = api("admin")
    location = client.post("erasures", {"subjects": [ANN], "dry_run": True})["Location"]
    drain()
    shown = client.get(location).json()
    assert (shown["state"], shown["preview"]["counts"], shown["alongside"]) == (
        "finished",
        {"note": 1},
        ["user_id:4812"],
    )
    assert client.post(f"{location}/confirm", {"confirm": "bob@example.test"}).json()["error"] == "not_confirmed"

    vault.seal(project, "note", ANN)
    assert client.post(f"{location}/confirm", {"confirm": ANN}).json()["error"] == "stale_preview"
    assert kinds_holding(ANN) == {"note"}
    drain()
    fresh = Erasure.objects.latest("created_at")
    location = client.post(f"erasures/{fresh.id}/confirm", {"confirm": ANN.upper()})["Location"]
    drain()

    assert client.get(location).json()["receipt"]["counts"] == {"note": 2}
    assert kinds_holding(ANN, "4812") == set()


def test_a_failed_step_is_incomplete_with_no_receipt_until_it_is_retried(project, api):
    client = api("admin")
    location = client.post("erasures", {"subjects": [ANN]})["Location"]
    with mock.patch.object(scrubbing, "scrub_keys", side_effect=Incomplete("The key store is busy.")):
        drain()
    shown = client.get(location).json()
    assert (shown["state"], shown["error"], shown["receipt"]) == ("failed", "incomplete", None)
    assert client.post(f"{location}/retry").status_code == 202
    drain()
    assert client.get(location).json()["receipt"]["total"] == 0


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"subjects": []},
        {"subjects": ["4812"]},
        {"subjects": ["a"]},
        {"subjects": ["!!!"]},
        {"subjects": [f"{ANN}, bob@example.test"]},
        {"subjects": [ANN], "dryrun": True},
        {"subjects": [ANN], "project": "shop"},
    ],
    ids=str,
)
def test_an_unclear_request_erases_nothing(api, body):
    assert api("admin").post("erasures", body).status_code == 400
    assert not Erasure.objects.exists()


def test_only_an_admin_erases(approver):
    with pytest.raises(Refusal, match="admin role"):
        services.describe(actor=approver, subjects=[ANN])


def test_the_command_takes_identifiers_as_people_paste_them(project, command, monkeypatch, tmp_path):
    vault.seal_many(project, [vault.Draft("note", ANN), vault.Draft("note", {"user_id": 4812})])
    erase_ann = ("erase", "--project", "shop", "--json", "--subject")
    assert command(*erase_ann, f"Ann <{ANN}>", "--dry-run").json["preview"]["total"] == 1
    assert command(*erase_ann, ANN).json["error"] == "confirmation_required"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"\ufeff{ANN} \r\n\r\nuser_id: 4812".encode())))

    done = command(*erase_ann, "-", "--yes", "--receipt", tmp_path / "receipt.json")

    assert (done.code, done.json["state"], done.json["receipt"]["total"]) == (0, "finished", 2)
    assert json.loads((tmp_path / "receipt.json").read_text()) == done.json["receipt"]
    assert ANN not in done.out + done.err


@pytest.mark.parametrize("words", ["erase --project a --subject abc --yes", "retention", "snapshot", "verify"])
@pytest.mark.sqlite_only
def test_with_no_store_a_command_exits_2_and_makes_none(command, no_store, words):
    assert command(*words.split()).code == 2
    assert not no_store.exists()
