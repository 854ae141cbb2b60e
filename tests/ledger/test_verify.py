import os
import resource
import shutil
import signal

import msgspec
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, connections

from capsules import ledger, runs, vault
from capsules.audit import services, verifying
from capsules.ledger.models import LedgerEntry
from capsules.vault.models import Sealed
from capsules.vault.removals import log
from faultcap.trial import Trial
from projects.errors import as_refusal
from tests.lifecycle.support import assert_intact
from tests.support.runs import stored_run
from tests.support.store import drain


@pytest.fixture
def notes(project):
    notes = [vault.seal(project, "note", f"Note {number}") for number in range(5)]
    for number, note in enumerate(notes):
        ledger.record(project, None, "note.added", note.id, note, number=number, share=0.5)
    assert_intact(project)
    return notes


def sql(*statements):
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement.replace("LEDGER", LedgerEntry._meta.db_table))


@pytest.mark.parametrize(
    ("statements", "first"),
    [
        (["UPDATE LEDGER SET action = 'note.removed' WHERE seq = 3"], 3),
        (["""UPDATE LEDGER SET facts = '{"number": 9}' WHERE seq IN (2, 4)"""], 2),
        (["DELETE FROM LEDGER WHERE seq = 1"], 1),
        (["DELETE FROM LEDGER WHERE seq = 3"], 3),
        (["DELETE FROM LEDGER WHERE seq > 3"], 4),
        (["DELETE FROM LEDGER"], 1),
        ([f"UPDATE LEDGER SET seq = {new} WHERE seq = {old}" for old, new in [(2, 99), (4, 2), (99, 4)]], 2),
    ],
    ids=["changed", "two changed", "first removed", "removed", "truncated", "emptied", "reordered"],
)
def test_tampering_with_the_ledger_is_named_and_later_entries_do_not_hide_it(
    project, notes, command, statements, first
):
    sql(*statements)
    for _ in range(2):
        done = command("verify", "--json")
        assert (done.code, done.json["projects"][0]["chain"]["first_broken"]) == (1, first)
        for _ in range(6):
            ledger.record(project, None, "note.added")


def test_a_chain_rewritten_with_fresh_hashes_lacks_the_signatures(project, notes):
    previous = LedgerEntry.objects.get(seq=2).hash
    for entry in LedgerEntry.objects.filter(seq__gt=2).order_by("seq"):
        entry.action, entry.previous = "note.forged", previous
        entry.hash = previous = entry.computed_hash()
        entry.save()
    assert verifying.verify(project).chain.first_broken == 3


def test_swapped_payloads_are_named_even_with_their_digests_swapped(project, notes):
    for row, other in [(notes[1], notes[3]), (notes[3], notes[1])]:
        Sealed.objects.filter(id=row.id).update(inline=other.inline, digest=other.digest)
    assert verifying.verify(project).payloads.first_broken == str(notes[1].id)
    with pytest.raises(vault.Corrupt):
        vault.unseal(Sealed.objects.get(id=notes[1].id))


def test_a_row_marked_erased_behind_the_log_is_named(project, notes):
    Sealed.objects.filter(id=notes[2].id).update(state="erased")
    assert verifying.verify(project).payloads.first_broken == str(notes[2].id)


def test_a_changed_erasure_log_is_named(project, notes):
    vault.revoke(project, notes[:1])
    with default_storage.open(log.name_of(1)) as entry:
        changed = entry.read().replace(b"revoked", b"lifted")
    default_storage.save(log.name_of(1), ContentFile(changed))
    assert "Entry 1 of the erasure log was changed" in verifying.verify(project).problem


@pytest.mark.sqlite_only
def test_a_database_file_put_back_by_hand_reads_as_truncated_until_it_is_owned_up_to(
    project, notes, store, command, tmp_path
):
    connections.close_all()
    shutil.copy(store / "store.sqlite3", tmp_path / "copy")
    ledger.record(project, None, "note.added")
    connections.close_all()
    shutil.copy(tmp_path / "copy", store / "store.sqlite3")
    assert "restore --in-place" in command("verify").out
    ledger.record(project, None, "note.added")

    assert command("restore", "--in-place").code == 0

    assert command("verify").code == 0


def test_an_empty_ledger_is_nothing_verified(project, command):
    done = command("verify", "--json")
    assert (done.code, done.json["verdict"], done.json["intact"]) == (1, "nothing_verified", False)


def test_the_ledger_takes_no_text_and_no_edits(project, notes):
    for fact in ("ann@example.test", ["two words"]):
        with pytest.raises(ValueError, match="Seal text"):
            ledger.record(project, None, "note.added", fact=fact)
    for edit in (LedgerEntry.objects.first().delete, LedgerEntry.objects.all().delete, LedgerEntry.objects.update):
        with pytest.raises(TypeError, match="append-only"):
            edit()


def test_the_api_lists_and_verifies_at_once_or_as_a_job(notes, api, monkeypatch):
    client = api("viewer")
    listed = client.get("ledger", {"action": "note.added", "limit": 3}).json()
    assert [entry["seq"] for entry in listed["results"] + client.get(listed["next"]).json()["results"]] == [
        5,
        4,
        3,
        2,
        1,
    ]
    answer = client.post("ledger/verify")
    assert (answer.status_code, answer.json()["intact"]) == (200, True)

    monkeypatch.setattr(services, "SMALL", 2)
    sql("DELETE FROM LEDGER WHERE seq = 2")
    answer = client.post("ledger/verify")
    assert (answer.status_code, answer.json()["intact"]) == (202, None)
    drain()
    assert client.get(answer["Location"]).json()["report"]["chain"]["first_broken"] == 2


def test_a_deep_check_fails_on_a_result_that_its_journal_does_not_give(admin, command):
    run = stored_run(admin)
    assert command("verify", "--deep").code == 0
    trial = Trial(msgspec.structs.replace(run.result, outcome="passed"), run.journals(), 0)
    runs.store_run(runs.Plan(run.target, run.build, run.recipe), trial, actor=admin)
    assert [command("verify", *options).code for options in ([], ["--deep"])] == [0, 1]


@pytest.mark.parametrize("size", [20_000, 3_000_000], ids=["in the row", "in a blob"])
@pytest.mark.sqlite_only
def test_a_full_disk_refuses_the_write_and_loses_nothing(project, notes, store, size):
    stored, refusal = [], None
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    # No file can grow past this, which is how a full disk looks to each of them.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, before[1]))
    try:
        for _ in range(500):
            stored.append(vault.seal(project, "base", os.urandom(size)))
    except Exception as error:
        refusal = as_refusal(error)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)

    assert (refusal.status, refusal.code) == (507, "disk_full")
    assert Sealed.objects.count() == len(vault.unseal_many(notes + stored, bytes)) == 5 + len(stored)
    assert not list(store.rglob(".unfinished-*"))
    vault.seal(project, "note", "There is room again")
    assert_intact(project)
