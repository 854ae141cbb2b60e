import io
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connections
from django.test.utils import CaptureQueriesContext

from capsules import vault
from capsules.vault import lock
from capsules.vault.models import DataKey, Sealed, Term
from capsules.vault.payloads import cipher
from tests.support.serving import eventually


def fresh(sealed):
    return Sealed.objects.get(id=sealed.id)


def test_a_value_comes_back_as_it_went_in(project):
    value = {"title": "Zoë's order \x00", "count": 2**63 - 1}
    assert vault.unseal(fresh(vault.seal(project, "note", value))) == value
    assert vault.unseal(vault.seal(project, "note", b""), bytes) == b""


@pytest.mark.parametrize("size", [0, 100, 70_000, cipher.CHUNK, 3 * cipher.CHUNK + 1])
def test_a_file_streams_through(project, size):
    data = random.Random(size).randbytes(size)
    sealed = fresh(vault.seal_file(project, "base", io.BytesIO(data)))
    assert b"".join(vault.stream(sealed)) == data
    assert (sealed.size, sealed.inline is None) == (size, size > 65_536)


def test_a_blob_cut_at_a_chunk_boundary_is_corrupt(project):
    sealed = vault.seal(project, "base", os.urandom(2 * cipher.CHUNK))
    with default_storage.open(sealed.blob_name) as blob:
        first = blob.read(cipher.CHUNK + cipher.TAG)
    default_storage.save(sealed.blob_name, io.BytesIO(first))
    with pytest.raises(vault.Corrupt):
        vault.unseal(sealed, bytes)


def test_a_list_is_opened_in_one_query_and_leaves_out_what_is_gone(project):
    notes = vault.seal_many(project, [vault.Draft("note", number) for number in range(30)])
    vault.destroy(project, notes[:1])
    vault.revoke(project, notes[1:2])
    rows = list(Sealed.objects.all())
    with CaptureQueriesContext(connections["keys"]) as queries:
        values = vault.unseal_many(rows, int)
    assert (sorted(values.values()), len(queries)) == (list(range(2, 30)), 1)


def test_destroying_takes_the_key_the_parts_the_blob_and_the_search_words(project):
    run = vault.seal(project, "run", "x", words="Double charge")
    journal = vault.seal(project, "journal", os.urandom(100_000), part_of=run)
    capsule = vault.seal(project, "capsule", "y", needs=[run])
    assert vault.search(project, "run", "CHARGE double") == [run.id]
    assert default_storage.exists(journal.blob_name)

    vault.destroy(project, [run])

    for stale in (run, journal):
        with pytest.raises(vault.Gone, match="was deleted on"):
            vault.unseal(stale, bytes)
    assert [key.id for key in DataKey.objects.all()] == [capsule.id]
    assert not Term.objects.exists()
    assert not default_storage.exists(journal.blob_name)
    assert vault.unseal(capsule) == "y"
    with pytest.raises(vault.Gone):
        vault.require_needs(capsule)
    with pytest.raises(vault.Gone):
        vault.seal(project, "note", "late", part_of=run)


def test_a_missing_key_is_corruption_and_never_an_erasure(project):
    note = vault.seal(project, "note", "x")
    DataKey.objects.all().delete()
    with pytest.raises(vault.Corrupt, match="never destroyed"):
        vault.unseal(note)


def test_suppression_can_be_lifted_but_revocation_cannot(project):
    hidden, revoked = (vault.seal(project, "capsule", name) for name in "ab")
    part = vault.seal(project, "note", "c", part_of=hidden)
    vault.suppress(project, [hidden])
    vault.revoke(project, [revoked])
    assert [fresh(each).state for each in (hidden, part, revoked)] == ["suppressed", "suppressed", "revoked"]
    vault.lift(project, [hidden, revoked])
    assert [fresh(each).state for each in (hidden, part, revoked)] == ["live", "live", "revoked"]


def test_a_revoked_reference_breaks_only_what_held_it(project):
    base = vault.seal(project, "base", "b")
    first, second = (vault.seal(project, "capsule", name, needs=[base]) for name in "ab")
    vault.revoke_reference(first, base.id)
    vault.require_needs(second)
    with pytest.raises(vault.Gone, match="reference to a base was revoked"):
        vault.require_needs(first)
    assert [reference.state for reference in vault.references(first)] == ["revoked"]


def test_digests_searches_and_removals_stay_within_a_project(project, other_project):
    note = vault.seal(project, "note", "x", words="refund")
    vault.destroy(other_project, [note])
    assert vault.unseal(fresh(note)) == "x"
    assert vault.search(other_project, "note", "refund") == []
    assert vault.keyed_digest(project, "args", "a") == vault.keyed_digest(project, "args", b"a")
    assert vault.keyed_digest(project, "args", "a") != vault.keyed_digest(other_project, "args", "a")
    assert vault.pseudonym_key(project) != vault.pseudonym_key(other_project)


def test_a_sealed_row_cannot_be_deleted_around_the_door(project):
    note = vault.seal(project, "note", "x")
    for delete in (note.delete, Sealed.objects.all().delete):
        with pytest.raises(TypeError, match=r"vault\.destroy"):
            delete()


def test_a_transaction_does_not_queue_behind_a_writer_that_waits_for_it(project):
    def write():
        with closing(connections["default"]), closing(connections["keys"]), lock.one_thread(), lock.queued():
            return vault.seal(project, "note", "second")

    with ThreadPoolExecutor(1) as pool:
        with lock.shared():
            second = pool.submit(write)
            eventually(lambda: second.done() or (settings.FAULTCAP_HOME / "intake.lock").exists())
            with lock.one_thread(), lock.queued():
                first = vault.seal(project, "note", "first")
        assert [vault.unseal(fresh(each)) for each in (first, second.result())] == ["first", "second"]
