"""A real `faultcap serve`, and other long-running commands, on the test's store."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import requests

MANAGE = Path(__file__).parents[2] / "manage.py"


def eventually(check, seconds=120):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return value


class Service:
    """A command in a process group of its own, which has printed that it is ready."""

    def __init__(self, *args, env=None):
        self._log = tempfile.NamedTemporaryFile("r")  # noqa: SIM115 - closed in kill()
        with Path(self._log.name).open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, MANAGE, *map(str, args), "--json"],
                env=os.environ | (env or {}),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        printed = ""
        while not printed.endswith("\n}\n"):
            line = self.process.stdout.readline()
            assert line, printed + self.log
            printed += line
        self.announced = json.loads(printed)
        self.url, self.sign_in_url = self.announced.get("url"), self.announced.get("sign_in_url")

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def api(self, token, project="shop"):
        """`call("POST", "runs", json=...)`, over real HTTP."""

        def call(method, path, headers=None, **options):
            url = path if path.startswith("http") else f"{self.url}/api/v1/projects/{project}/{path}"
            headers = {"Authorization": f"Bearer {token}", **(headers or {})}
            return requests.request(method, url, headers=headers, timeout=120, **options)

        return call

    def stop(self):
        """Ask it to stop, and give its exit code."""
        self.process.terminate()
        return self.process.wait(120)

    def kill(self):
        """SIGKILL for it and all its children, as in a power cut."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self):
        self.kill()
        print(self.log, file=sys.stderr)
        self.process.stdout.close()
        self._log.close()


@pytest.fixture
def start(no_store):
    """`start("worker", env={...})` gives a Service that ends with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, env=None: stack.enter_context(contextlib.closing(Service(*args, env=env)))


@pytest.fixture
def serve(store, start):
    """`serve()` starts `faultcap serve` on a free port."""
    return lambda *args, env=None: start("serve", "--port", 0, "--web-processes", 1, *args, env=env)
