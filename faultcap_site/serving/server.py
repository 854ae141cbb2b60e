"""Web, workers and scheduler in one command."""

import os
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from django.conf import settings

from capsules.jobs.models import Job
from faultcap_site.environment import address_file, given
from faultcap_site.serving import supervisor, web, worker

UPKEEP_AT_ONCE = 4


def runs_at_once() -> int:
    return min(os.cpu_count() or 1, 4) + 1


def workers(queues: Iterable[str], concurrency: int | None = None) -> dict[str, Callable[[], None]]:
    """A process for each queue, so that long runs never hold up an erasure."""
    sizes: dict[str, int] = {Job.Queue.RUNS: concurrency or runs_at_once(), Job.Queue.UPKEEP: UPKEEP_AT_ONCE}
    return {f"{queue} worker": partial(worker.work, queue, sizes[queue]) for queue in queues}


def serve(
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    ready: Callable[[], None],
    web_processes: int = 2,
    queues: Iterable[str] = Job.Queue.values,
    concurrency: int | None = None,
) -> None:
    """Serve an open store until a signal arrives. `ready` is called once the port takes connections."""
    with web.listen(host, port) as listener:
        if not given("FAULTCAP_URL"):
            name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
            settings.FAULTCAP_URL = f"http://{name}:{listener.getsockname()[1]}"
            settings.ALLOWED_HOSTS.append(name)
        with suppress(OSError):  # A full disk must not keep the server from starting.
            address_file(settings.FAULTCAP_HOME).write_text(settings.FAULTCAP_URL)
        children = {name: partial(_without, listener, main) for name, main in workers(queues, concurrency).items()}
        supervisor.supervise({"web": lambda: web.Web(listener, web_processes).run(), **children}, ready)


def _without(listener: socket.socket, main: Callable[[], None]) -> None:
    listener.close()
    main()
