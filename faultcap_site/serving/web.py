"""The web server: gunicorn, on a socket that is already listening."""

import errno
import shutil
import socket
import tempfile
import time
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import LimitedStream, WSGIHandler
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from faultcap.errors import Refusal
from faultcap.limits import MIB, limit

PORT_WAIT_SECONDS = 3
THREADS = 8


class Application(WSGIHandler):
    def __call__(self, environ: Any, start_response: Any) -> Iterable[bytes]:  # type: ignore[override]
        if "chunked" not in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
            return super().__call__(environ, start_response)
        # Django reads a body of no stated length as empty.
        with tempfile.SpooledTemporaryFile(MIB, dir=str(settings.FAULTCAP_SCRATCH)) as body:
            shutil.copyfileobj(LimitedStream(environ["wsgi.input"], limit("upload_bytes") + 1), body)
            environ |= {"CONTENT_LENGTH": str(body.tell()), "wsgi.input": body}
            body.seek(0)
            return super().__call__(environ, start_response)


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

    def load(self) -> Application:
        return Application()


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
