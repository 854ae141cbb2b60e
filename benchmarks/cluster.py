"""The scaled profile on loopback, for the soak and the scale benchmark: PostgreSQL, Redis and S3, started here."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.support import FAULTCAP
from tests.support import services
from tests.support.serving import Service

PROJECT = "shop"


@dataclass
class Store:
    """One store. Each process that uses it gets a home folder of its own, as on a machine of its own."""

    variables: dict[str, str]
    folder: Path
    running: list[Service] = field(default_factory=list)

    def machine(self, name: str) -> dict[str, str]:
        return {
            **self.variables,
            "FAULTCAP_HOME": str(self.folder / name),
            "FAULTCAP_CACHE": str(self.folder / name) + "-cache",
        }

    def faultcap(self, *words: object) -> Any:
        command = [FAULTCAP, *map(str, words), "--json"]
        done = subprocess.run(command, env=os.environ | self.machine("operator"), capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def token(self) -> str:
        return str(self.faultcap("token", "create", "--project", PROJECT, "--role", "admin")["token"])

    def web(self, name: str, port: int = 0) -> Service:
        return self._start(name, "serve", "--port", port, "--web-processes", 1, "--no-worker")

    def worker(self, name: str, concurrency: int) -> Service:
        return self._start(name, "worker", "--concurrency", concurrency)

    def _start(self, name: str, *words: object) -> Service:
        self.running.append(Service(*words, env=self.machine(name)))
        return self.running[-1]


class Cluster:
    def __init__(self, stack: ExitStack, fsync: bool) -> None:
        self._stack = stack
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database_port, self._broker_port = services.free_ports(2)
        self.postgresql = stack.enter_context(services.postgresql_on(database_port, fsync=fsync))
        self._s3 = stack.enter_context(services.s3_bucket())
        self._broker = stack.enter_context(ExitStack())
        self._stores = 0
        self.restart_broker()

    def restart_broker(self) -> None:
        """SIGKILL, so every message in it is lost."""
        self._broker.close()
        self._broker.enter_context(services.redis_on(self._broker_port))

    def new_store(self, name: str, **more: str) -> Store:
        self._stores += 1
        variables = {
            **self._s3,
            "FAULTCAP_BLOB_URL": self._s3["FAULTCAP_BLOB_URL"].replace("/store?", f"/{name}?"),
            "FAULTCAP_DATABASE_URL": self.postgresql.create(name),
            "FAULTCAP_KEYS_DATABASE_URL": self.postgresql.create(f"{name}_keys"),
            "FAULTCAP_BROKER_URL": f"redis://127.0.0.1:{self._broker_port}/{self._stores}",
            "FAULTCAP_ROOT_KEY": os.urandom(32).hex(),
            "FAULTCAP_SNAPSHOT_HOURS": "0",
            **more,
        }
        store = Store(variables, self._folder / name)
        self._stack.callback(lambda: [service.kill() for service in store.running if service.process.poll() is None])
        return store


@contextmanager
def cluster(*, fsync: bool = False) -> Iterator[Cluster]:
    with ExitStack() as stack:
        yield Cluster(stack, fsync)


def open_here(store: Store) -> None:
    """Let this process read and write the store through the models."""
    import django

    os.environ.update(store.machine("operator"), DJANGO_SETTINGS_MODULE="faultcap_site.settings")
    django.setup()
