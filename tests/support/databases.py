"""The databases behind the `store` fixture: SQLite, or PostgreSQL with FAULTCAP_TEST_DATABASE=postgres."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import django
import pytest
from django.conf import settings
from django.db import connections

from projects.store import migrate

ROOT = Path(__file__).parents[2]


class OnSQLite:
    FILES = {"default": "store.sqlite3", "keys": "keys.sqlite3"}

    def __init__(self, cache):
        self._cache = cache

    def point_at(self, home, patch):
        for alias, name in self.FILES.items():
            patch.setitem(connections.settings[alias], "NAME", str(home / name))

    def fill(self, home):
        for name in self.FILES.values():
            shutil.copy(self._migrated() / name, home / name)

    def drop(self):
        pass

    def _migrated(self):
        """Empty databases, kept between sessions until a migration changes."""
        inputs = [*sorted(ROOT.glob("*/migrations/0*.py")), ROOT / "requirements.txt"]
        version = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:16]
        kept = self._cache / f"{django.__version__}-{version}"
        if not kept.exists():
            draft = Path(tempfile.mkdtemp(dir=self._cache))
            _migrate_in(self, draft)
            try:
                draft.rename(kept)
            except OSError:  # Another test process got there first.
                shutil.rmtree(draft)
        return kept


class OnPostgreSQL:
    VARIABLES = {"default": "FAULTCAP_DATABASE_URL", "keys": "FAULTCAP_KEYS_DATABASE_URL"}

    def __init__(self, server, folder):
        self.server, self._made = server, set()
        _migrate_in(self, folder)
        self._templates, self._made = self._names(folder), set()

    def point_at(self, home, patch):
        for alias, name in self._names(home).items():
            self._made.add(name)
            patch.setenv(self.VARIABLES[alias], self.server.create(name))
            patch.setitem(connections.settings[alias], "NAME", name)
            patch.setitem(connections.settings[alias], "PORT", self.server.port)

    def fill(self, home):
        for alias, name in self._names(home).items():
            self.server.execute(f"DROP DATABASE {name}")
            self.server.create(name, self._templates[alias])

    def drop(self):
        while self._made:
            self.server.execute(f"DROP DATABASE {self._made.pop()} WITH (FORCE)")

    def _names(self, home):
        return {alias: f"{alias}_{hashlib.sha256(bytes(home)).hexdigest()[:16]}" for alias in self.VARIABLES}


def _migrate_in(databases, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "FAULTCAP_HOME", folder)
        databases.point_at(folder, patch)
        migrate()
        connections.close_all()
