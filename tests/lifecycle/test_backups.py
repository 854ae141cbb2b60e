import os
import shutil
import threading
import zipfile
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connections, transaction

from capsules import ledger, vault
from capsules.audit.verifying import verify
from capsules.lifecycle.backups import keybackups, snapshots
from capsules.lifecycle.backups.models import Snapshot
from capsules.lifecycle.restoring import from_key_backup
from capsules.vault.errors import HeldBack
from capsules.vault.keystore import keys, rootkey
from capsules.vault.models import DataKey, Sealed
from capsules.vault.removals import log, sweeping
from faultcap import seam
from projects.actors.members import ensure_project, remove_member, set_member
from projects.actors.tokens import revoke_token
from projects.models import Actor, Role
from tests.lifecycle.support import (
    assert_intact,
    erase,
    files_holding,
    has_key,
    kinds_holding,
    next_start,
    restore,
    snapshot,
    state_of,
)
from tests.support.runs import stored_capsule
from tests.support.store import drain, use_home

ANN = "ann@example.test"


def reread(sealed, as_type=str):
    return vault.unseal(Sealed.objects.get(id=sealed.id), as_type)


def copy_database(store, name, *, to=None, back_from=None):
    connections.close_all()
    shutil.copy(back_from or store / name, to or store / name)


def test_a_restore_brings_back_rows_and_blobs_and_the_ledger_reports_it(project, admin, api, command, tmp_path):
    capsule, data = stored_capsule(admin), os.urandom(100_000)
    large = vault.seal(project, "base", data)
    client = api("viewer")
    before = client.get(f"capsules/{capsule.id}").json()
    assert command("snapshot", "--out", tmp_path / "one").code == 0
    later = stored_capsule(admin)
    default_storage.delete(large.blob_name)

    assert command("restore", tmp_path / "one", "--json").json["error"] == "confirmation_required"
    assert command("restore", tmp_path / "one", "--yes").code == 0

    assert client.get(f"capsules/{capsule.id}").json() == before
    assert client.get(f"capsules/{later.id}").status_code == 404
    assert reread(large, bytes) == data
    stored_capsule(admin)
    report = verify(project)
    assert report.intact
    assert [each.abandoned_seq - each.restored_seq for each in report.restores] == [2]


def test_a_snapshot_taken_under_writes_is_of_one_moment(project, tmp_path):
    stop, wrote = threading.Event(), threading.Semaphore(0)

    def write():
        while not stop.wait(0.002):
            with transaction.atomic():
                note = vault.seal(project, "note", "x")
                ledger.record(project, None, "note.added", note.id, note)
            wrote.release()
        connections.close_all()

    add_table = snapshots.archive.Writer.add_table

    def after_another_write(writer, model):
        while wrote.acquire(blocking=False):
            pass
        assert wrote.acquire(timeout=60)
        add_table(writer, model)

    (writer := threading.Thread(target=write)).start()
    try:
        assert wrote.acquire(timeout=60)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(snapshots.archive.Writer, "add_table", after_another_write)
            taken = snapshot(tmp_path)
    finally:
        stop.set()
        writer.join()
    written = Sealed.objects.count()
    restore(taken)
    assert 0 < Sealed.objects.count() == verify(project).chain.checked - 1 < written
    assert_intact(project)


def test_a_restore_brings_back_no_access_and_no_reference(project, admin, approver, member, api, tmp_path):
    client, leaver = api("analyst"), member("viewer")
    base = vault.seal(project, "base", "b")
    holder, revoked, hidden = (vault.seal(project, "capsule", "c", needs=[base]) for _ in range(3))
    taken = snapshot(tmp_path)
    revoke_token(client.actor.id, actor=admin)
    remove_member(leaver.id, actor=admin)
    set_member(approver.name, Role.VIEWER, actor=admin)
    vault.revoke_reference(holder, base.id)
    vault.revoke(project, [revoked])
    vault.suppress(project, [hidden])

    restore(taken)

    assert client.get("runs").status_code == 401
    assert not Actor.objects.get(id=leaver.id).is_active
    assert Actor.objects.get(id=approver.id).role == Role.VIEWER
    assert [reference.state for reference in vault.references(holder)] == ["revoked"]
    assert (state_of(revoked), state_of(hidden)) == ("revoked", "suppressed")


def test_an_erasure_on_an_older_snapshot_reaches_the_later_one(project, tmp_path):
    vault.seal(project, "note", "bob")
    older = snapshot(tmp_path)
    hers = vault.seal(project, "note", ANN)
    later = snapshot(tmp_path)
    restore(older)

    erasure = erase(project, ANN)
    restore(later)

    assert (state_of(hers), kinds_holding(ANN), kinds_holding("bob")) == ("erased", set(), {"note"})
    erasure.refresh_from_db()
    assert (erasure.state, erasure.repeat_due) == ("finished", False)
    assert_intact(project)


def test_a_later_snapshot_still_opens_after_an_earlier_one_was_restored_and_swept(project, tmp_path):
    vault.seal(project, "note", "first")
    older = snapshot(tmp_path)
    note = vault.seal(project, "note", "second")
    later = snapshot(tmp_path)
    restore(older)
    with pytest.raises(ZeroDivisionError), transaction.atomic():  # noqa: PT012
        abandoned = vault.seal(project, "base", os.urandom(100_000))
        raise ZeroDivisionError
    assert has_key(abandoned)

    for hours in (2, 4):
        with seam.pinned(seam.now() + timedelta(hours=hours)):
            sweeping.sweep()

    assert not has_key(abandoned)
    assert not default_storage.exists(abandoned.blob_name)
    restore(later)
    assert reread(note) == "second"


def test_restoring_an_old_key_backup_revives_lost_keys_but_not_destroyed_ones(project, command, tmp_path):
    hers, his = (vault.seal(project, "note", name, words="refund") for name in (ANN, "bob"))
    taken = snapshot(tmp_path)
    assert command("keys", "backup", "--out", tmp_path / "keys").code == 0
    erase(project, ANN)
    newer = vault.seal(project, "note", "cy")
    DataKey.objects.filter(id=his.id).delete()

    assert command("keys", "restore", tmp_path / "keys", "--json").json == {"keys_restored": 1}

    assert (has_key(hers), reread(his), reread(newer)) == (False, "bob", "cy")
    assert vault.search(project, "note", "refund") == [his.id]
    restore(taken)
    assert kinds_holding(ANN) == set()
    with pytest.raises(vault.Suppressed):
        vault.seal(project, "note", ANN)


@pytest.mark.sqlite_only
def test_old_copies_of_both_database_files_show_nothing_erased(project, store, command, tmp_path):
    hers, his = (vault.seal(project, "note", name) for name in (ANN, "bob"))
    wrapped = bytes(DataKey.objects.get(id=hers.id).wrapped)
    for name in ("store.sqlite3", "keys.sqlite3"):
        copy_database(store, name, to=tmp_path / name)
    erase(project, ANN)
    for name in ("store.sqlite3", "keys.sqlite3"):
        copy_database(store, name, back_from=tmp_path / name)
    assert kinds_holding(ANN) == {"note"}

    next_start()

    assert (state_of(hers), kinds_holding(ANN), reread(his)) == ("erased", set(), "bob")
    assert files_holding(store, wrapped) == []
    assert command("verify").code == 0


@pytest.mark.sqlite_only
def test_an_erasure_on_a_store_rolled_back_whole_is_repeated_on_what_is_restored_later(project, store, tmp_path):
    vault.seal(project, "note", "bob")
    for name in ("store.sqlite3", "keys.sqlite3"):
        copy_database(store, name, to=tmp_path / name)
    vault.seal(project, "note", ANN)
    later = snapshot(tmp_path)
    keybackups.back_up(tmp_path / "keys")
    for name in ("store.sqlite3", "keys.sqlite3"):
        copy_database(store, name, back_from=tmp_path / name)
    assert erase(project, ANN).receipt["total"] == 0

    with from_key_backup.checked(tmp_path / "keys") as backup:
        from_key_backup.restore(backup)
    restore(later)

    assert (kinds_holding(ANN), kinds_holding("bob")) == (set(), {"note"})


@pytest.mark.sqlite_only
def test_a_new_machine_needs_the_snapshot_the_key_backup_and_the_root_key(
    project, admin, command, tmp_path, settings, monkeypatch
):
    capsule = stored_capsule(admin, answer={"to": "bob"})
    vault.seal(project, "note", ANN)
    taken = snapshot(tmp_path)
    erase(project, ANN)
    keybackups.back_up(tmp_path / "keys")
    (root_key,) = rootkey.texts()
    use_home(tmp_path / "elsewhere", settings, monkeypatch)

    assert "Add --keys" in command("restore", taken).err
    assert "needs the root key" in command("restore", taken, "--keys", tmp_path / "keys").err
    settings.FAULTCAP_ROOT_KEY = root_key
    assert command("restore", taken, "--keys", tmp_path / "keys").code == 0

    assert (state_of(capsule.content), kinds_holding(ANN)) == ("live", set())
    assert command("verify").code == 0


def damaged_forms(whole):
    yield b""
    yield whole[: len(whole) // 2]
    yield whole[:-30]
    yield whole[:100] + bytes([whole[100] ^ 1]) + whole[101:]
    yield b"SQLite format 3\0" + bytes(100)


def test_a_damaged_altered_or_foreign_snapshot_is_refused_before_anything_changes(project, command, tmp_path):
    note = vault.seal(project, "note", "x")
    taken, files = snapshot(tmp_path), [tmp_path / "missing", tmp_path, keybackups.back_up(tmp_path / "keys").location]
    for number, data in enumerate(damaged_forms((tmp_path / taken).read_bytes())):
        files.append(tmp_path / f"damaged-{number}")
        files[-1].write_bytes(data)
    for altered in ("tables/projects_project.jsonl", "manifest.json"):
        files.append(tmp_path / f"altered-{len(files)}")
        with zipfile.ZipFile(taken) as source, zipfile.ZipFile(files[-1], "w") as copy:
            for name in source.namelist():
                copy.writestr(name, source.read(name) + b" " * (name == altered))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keys, "store_secret", lambda: b"another store's secret")
        files.append(snapshot(tmp_path))
    later = vault.seal(project, "note", "y")

    for file in files:
        refused = command("restore", file, "--yes", "--json")
        assert (refused.code, refused.json["error"]) == (2, "invalid_file"), file

    assert "another store's" in refused.json["detail"]
    assert (reread(note), reread(later), verify(project).restores) == ("x", "y", [])


@pytest.mark.parametrize("lost", [1, 2])
def test_a_restore_is_refused_when_the_erasure_log_has_lost_an_entry(project, command, tmp_path, lost):
    notes = [vault.seal(project, "note", name) for name in "ab"]
    taken = snapshot(tmp_path)
    for note in notes:
        vault.revoke(project, [note])
    default_storage.delete(log.name_of(lost))
    assert "erasure log" in command("restore", taken, "--yes").err
    assert [state_of(note) for note in notes] == ["revoked", "revoked"]
    assert command("verify").code == 1


def test_rotation_makes_old_backups_useless_and_loses_nothing(project, store, command, tmp_path):
    note, public_key, (old_key,) = vault.seal(project, "note", "x"), vault.public_key(), rootkey.texts()
    digest, taken = vault.keyed_digest(project, "args", "a"), snapshot(tmp_path)
    keybackups.back_up(tmp_path / "old")
    assert "home folder" in command("keys", "rotate", "--yes", "--out", store / "new").err

    assert command("keys", "rotate", "--yes", "--out", tmp_path / "new").code == 0

    assert files_holding(store, old_key.encode()) == []
    assert "can never be opened" in command("keys", "restore", tmp_path / "old").err
    assert command("keys", "restore", tmp_path / "new").code == 0
    restore(taken)
    assert (reread(note), vault.public_key(), vault.keyed_digest(project, "args", "a")) == ("x", public_key, digest)


def test_a_root_key_from_the_environment_is_rotated_in_two_steps(project, command, settings, tmp_path):
    note = vault.seal(project, "note", "x")
    (settings.FAULTCAP_ROOT_KEY,), new = rootkey.texts(), rootkey.generate()
    rotate = ("keys", "rotate", "--yes", "--json", "--out", tmp_path / "keys")
    assert command(*rotate).json["error"] == "new_root_key_needed"
    settings.FAULTCAP_ROOT_KEY = f"{new},{settings.FAULTCAP_ROOT_KEY}"
    assert command(*rotate).code == 0
    settings.FAULTCAP_ROOT_KEY = new
    assert reread(note) == "x"


def test_scheduled_snapshots_are_kept_to_a_number_and_restored_by_id(project, api, command, settings):
    settings.FAULTCAP_SNAPSHOTS_KEPT = 2
    note = vault.seal(project, "note", "x")
    for hours in (0, 1, 25, 50):
        with seam.pinned(seam.now() + timedelta(hours=hours - 100)):
            snapshots.on_schedule()
    client = api("admin")
    assert client.post("snapshots").status_code == 202
    drain()

    listed = client.get("snapshots").json()["results"]
    assert [default_storage.exists(each["location"]) for each in listed] == [True, True, False, False]
    ensure_project("later")
    assert command("restore", listed[1]["id"], "--yes").code == 0
    assert (reread(note), Snapshot.objects.count()) == ("x", 4)


def test_a_snapshot_never_overwrites_and_says_when_it_is_incomplete(project, command, tmp_path):
    default_storage.delete(vault.seal(project, "base", os.urandom(100_000)).blob_name)
    assert command("snapshot", "--out", tmp_path / "one").code == 1
    assert command("snapshot", "--out", tmp_path / "one", "--json").json["error"] == "file_exists"


@pytest.mark.parametrize("has_log", [True, False])
def test_old_keys_hold_a_bystander_back_until_newer_ones_come(
    project, store, command, tmp_path, settings, monkeypatch, has_log
):
    vault.seal(project, "note", "first")
    keybackups.back_up(tmp_path / "old")
    hers, his = (vault.seal(project, "note", name) for name in (ANN, "bob"))
    taken = snapshot(tmp_path)
    erase(project, ANN)
    keybackups.back_up(tmp_path / "new")
    (settings.FAULTCAP_ROOT_KEY,) = rootkey.texts()
    if has_log:
        shutil.copytree(store / "blobs", tmp_path / "elsewhere" / "blobs")
    use_home(tmp_path / "elsewhere", settings, monkeypatch)

    assert command("restore", taken, "--keys", tmp_path / "old", "--json").json["held_back"] == has_log
    next_start()
    verified = command("verify")
    assert (verified.code, "held back" in verified.out) == (1, has_log)

    assert command("keys", "restore", tmp_path / "new").code == 0
    assert (reread(his), state_of(hers), kinds_holding(ANN)) == ("bob", "erased", set())
    assert command("verify").code == 0


def test_a_blob_that_comes_back_is_unreadable_until_it_is_searched(project, tmp_path):
    hers, his = (vault.seal(project, "base", os.urandom(100_000) + f" {name} ".encode()) for name in (ANN, "bob"))
    blobs = {each.blob_name: default_storage.open(each.blob_name).read() for each in (hers, his)}
    for name in blobs:
        default_storage.delete(name)
    assert "Held back" in [each["store"] for each in erase(project, ANN).receipt["stores"]]
    for name, data in blobs.items():
        default_storage.save(name, ContentFile(data))

    with pytest.raises(HeldBack):
        reread(hers, bytes)
    with pytest.raises(HeldBack):
        vault.unseal_many(Sealed.objects.all(), bytes)
    assert not verify(project).intact

    next_start()
    assert (has_key(hers), reread(his, bytes)[-4:]) == (False, b"bob ")
    assert_intact(project)


def test_an_erasure_on_an_older_snapshot_searches_the_later_one_at_once(project, tmp_path):
    older = snapshot(tmp_path)
    raw, his = vault.seal(project, "raw_artifact", b"opaque"), vault.seal(project, "base", os.urandom(100_000))
    hers = vault.seal(project, "note", ANN, extracted_from=[raw])
    derived = vault.seal(project, "note", "x", derived_from=[hers])
    later = snapshot(tmp_path)
    restore(older)

    erase(project, ANN)

    assert [has_key(each) for each in (raw, hers, derived, his)] == [False, False, False, True]
    restore(later)
    assert len(reread(his, bytes)) == 100_000


def test_old_keys_cost_a_bystander_in_the_same_anomaly_nothing(project, api, command, tmp_path):
    client = api("admin")
    keybackups.back_up(tmp_path / "old")
    for name in (ANN, "bob@example.test"):
        report = {"title": "Lost parcel", "source": "support", "payload": {"email": name}}
        anomaly = client.post("anomalies", report).json()["id"]
    taken = snapshot(tmp_path)
    erase(project, ANN)
    keybackups.back_up(tmp_path / "new")
    DataKey.objects.all().delete()

    assert command("restore", taken, "--keys", tmp_path / "old", "--yes", "--json").json["held_back"] > 0
    assert command("keys", "restore", tmp_path / "new").code == 0

    shown = client.get(f"anomalies/{anomaly}").json()
    assert (shown["title"], len(client.get(f"anomalies/{anomaly}/occurrences").json()["results"])) == ("Lost parcel", 1)
    assert_intact(project)
