"""Ways to look for a value wherever it could be, and to kill work part of the way through."""

import itertools
import os
import re
import signal
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from capsules.audit.verifying import verify
from capsules.jobs.registry import AT_START
from capsules.lifecycle.backups import snapshots
from capsules.lifecycle.erasure import services
from capsules.lifecycle.restoring import from_snapshot
from capsules.vault.models import DataKey, Sealed
from capsules.vault.payloads import reading
from projects.signals import store_opened
from tests.support.store import drain


def erase(project, *subjects, **what):
    asked = services.describe(actor=project.operator(), subjects=subjects or None, **what)
    return services.do_here(services.begin(asked))


def snapshot(folder):
    return snapshots.take(folder / f"{os.urandom(4).hex()}.snapshot").snapshot.location


def restore(location):
    with from_snapshot.checked(str(location)) as checked:
        from_snapshot.restore(checked)


def state_of(sealed):
    return Sealed.objects.filter(id=sealed.id).values_list("state", flat=True).first()


def has_key(sealed):
    return DataKey.objects.filter(id=sealed.id).exists()


def kinds_holding(*values):
    """Decrypts every row that still has a key, whatever its state says, and looks for the plain bytes."""
    # Joann is the tests' lookalike for Ann, and does not count.
    pattern = re.compile(b"|".join(b"(?<!jo)" + re.escape(value.encode()) for value in values), re.IGNORECASE)
    return {
        sealed.kind
        for batch in reading.with_keys(Sealed.objects.all())
        for sealed, key in batch
        if key and pattern.search(b"".join(reading.plaintext(sealed, key)))
    }


def files_holding(home, *needles):
    # Read by another process: closing a file here would drop the locks that SQLite holds on it.
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        files = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
        found = [str(path.relative_to(home)) for path, data in files.items() if any(n in data for n in needles)]
        os.write(writer, "\n".join([*found, "end"]).encode())
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as answer:
        *found, end = answer.read().splitlines()
    os.waitpid(child, 0)
    assert end == "end"
    return found


def assert_intact(project):
    report = verify(project)
    assert (report.verdict, report.problem) == ("intact", None)


def next_start():
    store_opened.send(sender=None)
    for task in AT_START:
        task()
    drain()


def killed_at(step, work):
    """Do `work` in a process that gets SIGKILL just after its nth lasting change. False if it finished first."""
    connections.close_all()
    if (child := os.fork()) == 0:
        try:
            with _dying_at(step):
                work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def _dying_at(step):
    steps = itertools.count(1)
    wrote = set()

    def changed():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def statement(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        if sql.startswith(("INSERT", "UPDATE", "DELETE", "VACUUM")):
            database = context["connection"]
            wrote.add(database.alias) if database.in_atomic_block else changed()
        return result

    def commit(database, real=BaseDatabaseWrapper.commit):
        real(database)
        with suppress(KeyError):
            wrote.remove(database.alias)
            changed()

    def then_changed(real):
        return lambda *args, **options: (real(*args, **options), changed())[0]

    stack = ExitStack()
    for database in connections.all():
        stack.enter_context(database.execute_wrapper(statement))
    stack.enter_context(mock.patch.object(BaseDatabaseWrapper, "commit", commit))
    stack.enter_context(mock.patch.object(Path, "replace", then_changed(Path.replace)))
    stack.enter_context(mock.patch.object(os, "remove", then_changed(os.remove)))
    return stack
