"""The web server: gunicorn, on a socket that is already listening."""

import errno
import socket
import time

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from faultcap.errors import Refusal

PORT_WAIT_SECONDS = 3
THREADS = 8


class ErrorsOnly(Logger):
    def access(self, *_: object) -> None:
        """The middleware logs requests, without their paths. gunicorn would build a line for each and drop it."""


class Web(BaseApplication):
    def __init__(self, listener: socket.socket, processes: int) -> None:
        self.options = {
            "bind": f"fd://{listener.fileno()}",
            "workers": processes,
            "worker_class": "gthread",
            "threads": THREADS,
            "timeout": 120,
            "graceful_timeout": settings.FAULTCAP_GRACE_SECONDS,
            "preload_app": True,
            "control_socket_disable": True,
            "logconfig_dict": settings.LOGGING,
            "logger_class": ErrorsOnly,
            "loglevel": "warning",
        }
        super().__init__()

    def load_config(self) -> None:
        for name in self.options.keys() & self.cfg.settings.keys():
            self.cfg.set(name, self.options[name])

    def load(self) -> WSGIHandler:
        return WSGIHandler()


def listen(host: str, port: int) -> socket.socket:
    """A server that was killed a moment ago may still hold the port, so a busy one is tried for a little while."""
    deadline = time.monotonic() + PORT_WAIT_SECONDS
    while True:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE or time.monotonic() > deadline:
                why = str(getattr(error, "strerror", error)).partition(" (")[0].rstrip(".")
                raise Refusal(
                    f"Faultcap cannot listen on {host}, port {port}: {why}. Choose another --port or --host.",
                    code="cannot_listen",
                ) from None
            time.sleep(0.1)
