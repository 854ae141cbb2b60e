"""The databases behind the `store` fixture: SQLite, or PostgreSQL with FAULTCAP_TEST_DATABASE=postgres."""

import hashlib
import shutil

import pytest
from django.conf import settings
from django.db import connections

from projects.store import migrate


class OnSQLite:
    FILES = {"default": "store.sqlite3", "keys": "keys.sqlite3"}

    def __init__(self, folder):
        _migrate_in(self, folder)
        self._templates = folder

    def point_at(self, home, patch):
        for alias, name in self.FILES.items():
            patch.setitem(connections.settings[alias], "NAME", str(home / name))

    def fill(self, home):
        for name in self.FILES.values():
            shutil.copy(self._templates / name, home / name)

    def drop(self):
        pass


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
