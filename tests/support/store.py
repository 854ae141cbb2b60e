"""Fixtures for tests of the store. Each test gets a real home folder of its own, with real commits.

Ask for `store`, or for anything built on it, and not for pytest-django's `db`.
"""

import itertools
import json
from dataclasses import dataclass
from unittest import mock

import pytest
from django.core.management import get_commands, load_command_class
from django.db import connections
from django.test import Client
from rest_framework.test import APIClient

from capsules.jobs import attempts
from capsules.jobs.models import Job
from faultcap import seam
from faultcap_site import environment
from projects.actors.members import ensure_project, set_member
from projects.actors.tokens import create_token
from projects.models import Role
from projects.signals import store_opened
from projects.store import make_folders
from tests.support.databases import OnPostgreSQL, OnSQLite

_in_use = []


def use_home(home, settings, monkeypatch):
    """Point this process, and any that it starts, at another home folder and its databases."""
    connections.close_all()
    monkeypatch.setenv("FAULTCAP_HOME", str(home))
    settings.FAULTCAP_HOME = home
    settings.FAULTCAP_SCRATCH = settings.FILE_UPLOAD_TEMP_DIR = home / "scratch"
    blobs = environment.blob_storage(home / "blobs")
    settings.STORAGES = {**settings.STORAGES, "default": blobs, "blobs": blobs}
    _in_use[0].point_at(home, monkeypatch)


@pytest.fixture(scope="session")
def databases(request, tmp_path_factory, django_db_blocker):
    folder, embedded = tmp_path_factory.mktemp("template"), connections["default"].vendor == "sqlite"
    with django_db_blocker.unblock():
        _in_use.append(OnSQLite(folder) if embedded else OnPostgreSQL(request.getfixturevalue("postgresql"), folder))
    return _in_use[0]


@pytest.fixture
def no_store(databases, tmp_path_factory, settings, monkeypatch, django_db_blocker):
    """A home folder that has not been made yet."""
    home = tmp_path_factory.mktemp("store") / "home"
    use_home(home, settings, monkeypatch)
    with django_db_blocker.unblock():
        yield home
        connections.close_all()
    databases.drop()


@pytest.fixture
def store(databases, no_store):
    """The home folder of an empty store."""
    make_folders()
    databases.fill(no_store)
    store_opened.send(sender=None)
    return no_store


@pytest.fixture
def project(store):
    return ensure_project("shop")


@pytest.fixture
def other_project(store):
    return ensure_project("other")


@pytest.fixture
def member(project):
    """`member("approver")` is a new member's Actor."""
    numbers = itertools.count(1)

    def add(role="analyst", project=project, name=None):
        return set_member(name or f"{role}-{next(numbers)}", Role(role), actor=project.operator())

    return add


@pytest.fixture
def analyst(member):
    return member("analyst")


@pytest.fixture
def approver(member):
    return member("approver")


@pytest.fixture
def admin(member):
    return member("admin")


class ProjectClient(APIClient):
    """Sends JSON with a token. A path that has no leading slash is below the token's project."""

    def __init__(self, actor, token):
        super().__init__(HTTP_AUTHORIZATION=f"Bearer {token}")
        self.actor, self.token = actor, token

    def generic(self, method, path, *args, **kwargs):
        if not path.startswith(("/", "http")):
            path = f"/api/v1/projects/{self.actor.project.slug}/{path}"
        return super().generic(method, path, *args, **kwargs)


@pytest.fixture
def api(project):
    """`api("viewer").get("runs")`, with a new token. The client has `.actor` and `.token`."""
    return lambda role="analyst", project=project: ProjectClient(*create_token(Role(role), actor=project.operator()))


def signed_in(actor):
    """A test client for pages, signed in as a member."""
    client = Client()
    client.force_login(actor.user)
    return client


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(no_store, capsys):
    """`command("verify", "--json")` runs a store command in this process."""

    def run(name, *args):
        capsys.readouterr()
        try:
            load_command_class(get_commands()[name], name).run_from_argv(["faultcap", name, *map(str, args)])
        except SystemExit as exit:
            return Finished(exit.code, *capsys.readouterr())
        return Finished(0, *capsys.readouterr())

    return run


def drain():
    """Do every queued job in this process, and those that they queue. A fault in a handler fails the test."""
    with mock.patch.object(attempts.logger, "error", side_effect=_raise_logged):
        while job := Job.objects.filter(state="queued", due_at__lte=seam.now()).order_by("due_at").first():
            attempts.work(job.id)


def _raise_logged(message, exc_info, extra):
    raise exc_info
