"""Restores released backups into today's version, and into a later one that has migrations of every kind."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import connections

from capsules import vault
from capsules.lifecycle.backups import archive, keybackups
from projects import migrating
from tests.compatibility.contents import digests
from tests.compatibility.make import FORMAT
from tests.lifecycle.support import erase, kinds_holding, snapshot
from tests.support.store import use_home
from tests.support.story import ERASED

pytestmark = pytest.mark.both_databases
HERE = Path(__file__).parent
MIGRATION = """
from django.db import migrations, models

def fill_shelves(apps, editor):
    apps.get_model("capsules", "Sealed").objects.update(shelf=models.F("kind"))
    apps.get_model("capsules", "Shelf").objects.create(name="first")

def mark_keys(apps, editor):
    apps.get_model("capsules", "DataKey").objects.update(generation=models.F("generation") + 1)

class Migration(migrations.Migration):
    dependencies = [("capsules", "%s")]
    operations = [
        migrations.CreateModel("Shelf", [("name", models.SlugField(primary_key=True))]),
        migrations.AddField("sealed", "shelf", models.SlugField(db_index=False, db_default="")),
        migrations.AddField("datakey", "generation", models.IntegerField(db_default=0)),
        migrations.RunPython(fill_shelves),
        migrations.RunPython(mark_keys, hints={"model_name": "datakey"}),
    ]
"""
MODELS = """
from django.db import models
from capsules.vault.models import DataKey, Sealed

Sealed.add_to_class("shelf", models.SlugField(db_index=False, db_default=""))
DataKey.add_to_class("generation", models.IntegerField(db_default=0))

class Shelf(models.Model):
    name = models.SlugField(primary_key=True)
"""


@pytest.fixture(scope="module")
def later_version(tmp_path_factory):
    """Runs a command of a Faultcap that has one more migration, of schema and of data, in both databases."""
    folder = tmp_path_factory.mktemp("later")
    app = shutil.copytree(HERE.parents[1] / "capsules", folder / "capsules")
    (app / "migrations" / "9999_later.py").write_text(MIGRATION % migrating.latest()["capsules"])
    with (app / "models.py").open("a") as models:
        models.write(MODELS)

    def run(*words):
        command = [sys.executable, "-c", "from faultcap_site.entry import main; main()", *map(str, words)]
        done = subprocess.run(command, cwd=folder, env=os.environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def values(query, alias="default"):
    with connections[alias].cursor() as cursor:
        cursor.execute(query)
        return {value for (value,) in cursor.fetchall()}


def put_root_key(source, home):
    home.mkdir(parents=True)
    shutil.copy(source / "root.key", home)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
@pytest.mark.parametrize("into", ["this version", "a later one"])
def test_released_backups_restore_whole(number, into, no_store, command, later_version):
    backups = HERE / f"format-{number}-backups"
    put_root_key(backups, no_store)
    words = ("restore", backups / "store.snapshot", "--keys", backups / "keys.backup")

    if into == "this version":
        assert command(*words).code == 0
    else:
        later_version(*words)
        assert values("SELECT shelf = kind FROM capsules_sealed") == {True}
        assert values("SELECT name FROM capsules_shelf") == {"first"}
        assert values("SELECT generation FROM capsules_datakey", "keys") == {1}

    assert digests() == json.loads((HERE / f"format-{number}" / "expected.json").read_text())["payloads"]
    assert kinds_holding(ERASED) == set()
    assert command("verify", "--json").json["verdict"] == "intact"
    assert keybackups.warning() is None


def test_an_upgrade_keeps_a_later_erasure_and_its_backups_are_refused_here(
    project, command, later_version, tmp_path, settings, monkeypatch, store
):
    for name in ("ann@example.test", "bob"):
        vault.seal(project, "note", name)
    taken = snapshot(tmp_path)
    erase(project, "ann@example.test")

    later_version("restore", taken, "--yes")

    assert (kinds_holding("ann@example.test"), kinds_holding("bob")) == (set(), {"note"})
    assert values("SELECT shelf FROM capsules_sealed") == {"note"}
    assert values("SELECT generation FROM capsules_datakey", "keys") == {1}

    later_version("snapshot", "--out", tmp_path / "newer")
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT", archive.FORMAT + 1)
        keybackups.back_up(tmp_path / "newer keys")
    use_home(tmp_path / "new home", settings, monkeypatch)
    put_root_key(store, tmp_path / "new home")
    for words in (("restore", tmp_path / "newer"), ("keys", "restore", tmp_path / "newer keys")):
        refused = command(*words)
        assert (refused.code, "a newer Faultcap" in refused.err) == (2, True)
    assert not list((tmp_path / "new home").glob("*.sqlite3"))


def test_a_fresh_store_has_what_data_migrations_make(no_store, later_version):
    later_version("token", "create", "--project", "shop", "--role", "admin")

    assert values("SELECT name FROM capsules_shelf") == {"first"}
