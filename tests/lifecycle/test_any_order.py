"""A stateful property test: in any order of operations, what was erased is never readable and nothing else is lost."""

import itertools
import shutil
from datetime import timedelta
from random import Random

import pytest

from capsules import vault
from capsules.audit.verifying import verify
from capsules.lifecycle.backups import keybackups, rotation
from capsules.lifecycle.backups.models import Snapshot
from capsules.lifecycle.restoring import from_key_backup
from capsules.lifecycle.retention import expiring
from capsules.vault.models import DataKey, Sealed
from faultcap import seam
from projects.store import make_folders
from tests.lifecycle.support import erase, kinds_holding, restore, snapshot
from tests.support.store import use_home

WEIGHTS = {"seal": 6, "erase": 3, "expire": 1, "snapshot": 3, "back_up_keys": 2, "restore": 4, "rotate": 1}


class Machine:
    """Does each operation to the store, and to a model of which rows and keys it should then have."""

    def __init__(self, project, chance, folder, lose_everything):
        self.project, self.chance, self.folder, self.lose_everything = project, chance, folder, lose_everything
        self.numbers = itertools.count()
        self.people, self.erased = [self.newcomer() for _ in range(3)], []
        self.sealed, self.rows, self.keys, self.destroyed = {}, set(), set(), set()
        self.snapshots, self.key_backups = {}, {}

    def newcomer(self):
        return f"person-{next(self.numbers)}-of-many@example.test"

    def seal(self):
        person, kind = self.chance.choice(self.people), self.chance.choice(["note", "note", "raw_artifact"])
        value = f"{person} ".encode() + self.chance.randbytes(self.chance.choice([8, 8, 70_000]))
        made = vault.seal(self.project, kind, value).id
        self.sealed[made] = (person, kind, value)
        self.rows.add(made)
        self.keys.add(made)

    def erase(self):
        self.erased.append(self.people.pop(self.chance.randrange(3)))
        self.people.append(self.newcomer())
        # The one loss, which the preview and the receipt state: a key whose row is in no snapshot that the store knows.
        known = (self.snapshots[location] for location in Snapshot.objects.values_list("location", flat=True))
        unknown = self.keys.difference(self.rows, self.destroyed, *known)
        receipt = erase(self.project, self.erased[-1]).receipt
        assert not unknown or "Keys with no row" in [each["store"] for each in receipt["stores"]]
        theirs = {each for each in self.keys if self.sealed[each][0] == self.erased[-1]}
        assert not DataKey.objects.filter(id__in=theirs).exists()
        self.destroyed |= unknown | theirs

    def expire(self):
        with seam.pinned(seam.now() + timedelta(days=8)):
            expiring.apply(self.project)
        self.destroyed |= {each for each in self.rows if self.sealed[each][1] == "raw_artifact"}

    def snapshot(self):
        self.snapshots[snapshot(self.folder)] = set(self.rows)

    def back_up_keys(self):
        self.key_backups[keybackups.back_up(self.new_path()).location] = set(self.keys)

    def rotate(self):
        self.key_backups = {rotation.rotate(self.new_path()).location: set(self.keys)}

    def new_path(self):
        return self.folder / f"{next(self.numbers)}.keys"

    def restore(self):
        if self.chance.random() < 0.4:
            self.lose_everything()
            self.keys = set()
        self.restore_keys(self.chance.choice(list(self.key_backups)))
        self.restore_snapshot(self.chance.choice(list(self.snapshots)))

    def restore_keys(self, location):
        with from_key_backup.checked(self.folder / location) as backup:
            from_key_backup.restore(backup)
        self.keys |= self.key_backups[location]

    def restore_snapshot(self, location):
        restore(location)
        self.rows = set(self.snapshots[location])

    def check(self):
        kept = {each for each in self.rows - self.destroyed if self.sealed[each][0] not in self.erased}
        with_keys = Sealed.objects.filter(id__in=list(DataKey.objects.values_list("id", flat=True)))
        assert vault.unseal_many(with_keys, bytes) == {each: self.sealed[each][2] for each in kept & self.keys}
        assert not self.erased or kinds_holding(*self.erased) == set()
        if kept - self.keys:
            assert not verify(self.project).intact


@pytest.mark.parametrize("seed", range(4))
def test_nothing_erased_is_readable_and_nothing_else_is_lost(seed, project, databases, tmp_path, settings, monkeypatch):
    homes = (tmp_path / f"home-{number}" for number in itertools.count())

    def lose_everything():
        """All but what the manual says to keep: the root key and the erasure log."""
        old, new = settings.FAULTCAP_HOME, next(homes)
        use_home(new, settings, monkeypatch)
        make_folders()
        databases.fill(new)
        shutil.copy(old / "root.key", new)
        if (log := old / "blobs" / "erasure-log").exists():
            shutil.copytree(log, new / "blobs" / "erasure-log")

    chance = Random(seed)
    machine = Machine(project, chance, tmp_path, lose_everything)
    for name in ["back_up_keys", "seal", "snapshot", *chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=30)]:
        print(name)
        getattr(machine, name)()
        machine.check()

    for location in machine.key_backups:
        machine.restore_keys(location)
        machine.check()
    for location in machine.snapshots:
        machine.restore_snapshot(location)
        machine.check()
    assert machine.erased
