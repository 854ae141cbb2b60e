"""WSGI middleware that reports a failing request, with the requests that led to it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import request_uri

from faultcap.capture.tape import Kept, Tape
from faultcap_capture.reporter import Reporter, Settings


class Capture:
    """`application = Capture(application, url=..., token=...)`. The options are those of `Settings`."""

    def __init__(self, app: WSGIApplication, **options: Any) -> None:
        self.app = app
        self.reporter = Reporter(Settings(**options))

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            tape = Tape(environ["REQUEST_METHOD"], _url(environ), _headers(environ), self.reporter.settings.body_bytes)
            environ["wsgi.input"] = _Input(environ["wsgi.input"], tape.request_body)
        except Exception:
            return self.app(environ, start_response)

        def noting(status: str, headers: list[tuple[str, str]], *error: Any) -> Callable[[bytes], object]:
            write = start_response(status, headers, *error)
            tape.status, tape.response_headers = int(status[:3]) if status[:3].isdecimal() else 0, list(headers)

            def noting_write(data: bytes) -> object:
                tape.response_body.add(data)
                return write(data)

            return noting_write

        try:
            answer = self.app(environ, noting)
        except Exception as error:
            self.reporter.finished(tape, error)
            raise
        # A server treats these two specially, for Content-Length and sendfile, so they go back as they are.
        if type(answer) is list:
            for piece in answer:
                tape.response_body.add(piece)
            tape.response_body.complete = True
        elif type(answer) is not environ.get("wsgi.file_wrapper"):
            return _Answer(answer, tape, self.reporter)
        self.reporter.finished(tape)
        return answer


class _Answer:
    def __init__(self, pieces: Iterable[bytes], tape: Tape, reporter: Reporter) -> None:
        self.pieces = pieces
        self.tape = tape
        self.reporter = reporter
        self.error: Exception | None = None

    def __iter__(self) -> Iterator[bytes]:
        try:
            for piece in self.pieces:
                self.tape.response_body.add(piece)
                self.tape.mark_time()
                yield piece
        except Exception as error:
            self.error = error
            raise
        self.tape.response_body.complete = True

    def close(self) -> None:
        self.reporter.finished(self.tape, self.error)
        self.error = None
        if hasattr(self.pieces, "close"):
            self.pieces.close()


class _Input:
    """Notes what the application reads, and reads nothing on its behalf."""

    def __init__(self, stream: Any, kept: Kept) -> None:
        self._stream = stream
        self._kept = kept

    def _noted(self, data: bytes, *, at_end: bool) -> bytes:
        self._kept.add(data)
        self._kept.complete |= at_end
        return data

    def read(self, *size: int | None) -> bytes:
        data = self._stream.read(*size)
        return self._noted(data, at_end=size in ((), (None,), (-1,)) or (not data and size != (0,)))

    def readline(self, *size: int | None) -> bytes:
        data = self._stream.readline(*size)
        return self._noted(data, at_end=not data and size != (0,))

    def readlines(self, *hint: int) -> list[bytes]:
        return [self._noted(line, at_end=not hint) for line in self._stream.readlines(*hint)]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.readline, b"")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _url(environ: WSGIEnvironment) -> str:
    """As it was sent, where the server keeps that: PATH_INFO cannot tell `%2F` from `/`."""
    raw = environ.get("RAW_URI") or environ.get("REQUEST_URI") or ""
    if raw.startswith("/") and "HTTP_HOST" in environ:
        return f"{environ['wsgi.url_scheme']}://{environ['HTTP_HOST']}{raw}"
    return request_uri(environ)


def _headers(environ: WSGIEnvironment) -> list[tuple[str, str]]:
    return [
        (name.removeprefix("HTTP_").replace("_", "-"), value)
        for name, value in environ.items()
        if name.startswith("HTTP_") or (name in ("CONTENT_TYPE", "CONTENT_LENGTH") and value)
    ]
