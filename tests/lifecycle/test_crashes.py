"""Each piece of work is killed after its first lasting change, then its second, and so on until it finishes."""

import itertools
import os
from datetime import timedelta
from functools import partial

from capsules import vault
from capsules.lifecycle.backups import rotation
from capsules.lifecycle.backups.models import KeyBackup
from capsules.lifecycle.erasure.models import Erasure
from capsules.lifecycle.restoring import from_key_backup
from capsules.lifecycle.retention import expiring
from capsules.vault.keystore import rootkey
from capsules.vault.models import Sealed
from faultcap import seam
from tests.lifecycle.support import (
    assert_intact,
    erase,
    has_key,
    killed_at,
    next_start,
    restore,
    snapshot,
    state_of,
)


def each_step(prepare, least):
    """`prepare(step)` gives the work, and what to check after the next start."""
    for step in itertools.count(1):
        work, check = prepare(step)
        killed = killed_at(step, work)
        next_start()
        check()
        if not killed:
            assert step > least
            return


def readable(sealed):
    return vault.unseal(Sealed.objects.get(id=sealed.id), str)


def test_an_erasure(project):
    vault.pseudonym_key(project)  # Or making it would be the first step, which comes before the intent is logged.

    other = vault.seal(project, "note", "bob@example.test")
    project.operator()

    def prepare(step):
        address = f"ann{step}@example.test"
        base = vault.seal(project, "base", address.encode() + b" " + os.urandom(70_000))
        run = vault.seal(project, "run", "opaque", derived_from=[base])
        hers = [base, run, vault.seal(project, "journal", "opaque", part_of=run)]

        def check():
            assert [(state_of(each), has_key(each)) for each in hers] == [("erased", False)] * 3
            assert Erasure.objects.latest("created_at").receipt["counts"] == {"base": 1, "run": 1, "journal": 1}

        return partial(erase, project, address), check

    each_step(prepare, least=10)
    assert readable(other) == "bob@example.test"
    assert_intact(project)


def test_retention(project):
    recent = vault.seal(project, "run", "recent")

    def prepare(step):
        with seam.pinned(seam.now() - timedelta(days=100)):
            run = vault.seal(project, "run", "old")
            old = [run, vault.seal(project, "journal", os.urandom(70_000), part_of=run)]

        def check():
            assert [(state_of(each), has_key(each)) for each in old] == [("expired", False)] * 2

        return expiring.apply_everywhere, check

    each_step(prepare, least=5)
    assert readable(recent) == "recent"
    assert_intact(project)


def test_a_rotation(project, tmp_path):
    note = vault.seal(project, "note", "kept")

    def prepare(step):
        (old,) = rootkey.texts()

        def check():
            (new,) = rootkey.texts()
            assert (new != old, readable(note)) == (True, "kept")
            with from_key_backup.checked(tmp_path / KeyBackup.objects.latest("taken_at").location):
                pass

        return partial(rotation.rotate, tmp_path / f"keys-{step}"), check

    each_step(prepare, least=6)
    assert_intact(project)


def test_a_restore_happens_whole_or_not_at_all(project, tmp_path):
    kept, hers = (
        vault.seal(project, "note", "kept"),
        vault.seal(project, "base", b"ann@example.test " + os.urandom(70_000)),
    )
    taken = snapshot(tmp_path)
    erase(project, "ann@example.test")
    outcomes = set()

    def prepare(step):
        later = vault.seal(project, "note", "later")

        def check():
            outcomes.add(state_of(later))
            assert (readable(kept), state_of(hers), has_key(hers)) == ("kept", "erased", False)
            assert not Erasure.objects.get().repeat_due
            assert_intact(project)

        return partial(restore, taken), check

    each_step(prepare, least=4)
    assert outcomes == {"live", None}
