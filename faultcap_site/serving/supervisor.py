"""Keeps a few processes running, and ends them with this one, however this one ends."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.process import BaseProcess

from django.db import connections
from django.urls import get_resolver

from capsules.jobs.registry import AT_START

logger = logging.getLogger(__name__)
CHECK_SECONDS = 0.25
RESTART_SECONDS = 1


class Stop:
    """Whether SIGTERM or Ctrl-C has arrived. A plain flag, since a signal's handler may take no lock."""

    def __init__(self) -> None:
        self.asked = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "asked", True))

    def wait(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.asked and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, CHECK_SECONDS))
        return self.asked


def prepare() -> None:
    """What happens once, before any child takes work."""
    for task in AT_START:
        task()
    get_resolver().reverse_dict  # noqa: B018 - imports every view, into memory that the children share


def supervise(children: Mapping[str, Callable[[], None]], ready: Callable[[], None]) -> None:
    """Returns once a signal has asked it to stop and every child has."""
    prepare()
    stop, lifeline = Stop(), os.pipe()
    ready()
    connections.close_all()

    def start(name: str) -> BaseProcess:
        process = multiprocessing.get_context("fork").Process(target=_child, args=[children[name], *lifeline])
        process.start()
        logger.info("A process started.", extra={"part": name, "child": process.pid})
        return process

    running = {name: start(name) for name in children}
    while not stop.wait(RESTART_SECONDS):
        for name, process in running.items():
            if not process.is_alive():
                logger.error("A process ended by itself.", extra={"part": name, "status": process.exitcode})
                running[name] = start(name)
    for process in running.values():
        process.terminate()
    for process in running.values():
        process.join()


def _child(main: Callable[[], None], read_end: int, write_end: int) -> None:
    def follow_parent() -> None:
        os.read(read_end, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.close(write_end)
    threading.Thread(target=follow_parent, daemon=True).start()
    main()
