"""ASGI middleware that reports a failing request, with the requests that led to it."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import quote

from faultcap.capture.tape import HUNG_UP, Tape
from faultcap_capture.reporter import Reporter, Settings

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Capture:
    """`app = Capture(app, url=..., token=...)`. The options are those of `Settings`."""

    def __init__(self, app: Callable[[Message, Receive, Send], Awaitable[None]], **options: Any) -> None:
        self.app = app
        self.reporter = Reporter(Settings(**options))

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        scope["headers"] = list(scope["headers"])
        tape = Tape(scope["method"], _url(scope), list(scope["headers"]), self.reporter.settings.body_bytes)

        async def noting_receive() -> Message:
            message = await receive()
            if message["type"] == "http.request":
                tape.request_body.add(message.get("body", b""))
                tape.request_body.complete = not message.get("more_body")
            elif not tape.status:
                tape.error = HUNG_UP
            return message

        async def noting_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": list(message.get("headers", ()))}
                tape.status, tape.response_headers = message["status"], list(message["headers"])
            elif message["type"] == "http.response.body":
                tape.response_body.add(message.get("body", b""))
                tape.response_body.complete = not message.get("more_body")
                tape.mark_time()
            await send(message)

        failure = None
        try:
            await self.app(scope, noting_receive, noting_send)
        except Exception as error:
            failure = error
            raise
        finally:
            if tape.error and tape.status < 500 and failure is None:
                tape.status = 0
            self.reporter.finished(tape, failure)


def _url(scope: Message) -> str:
    host = next((value for name, value in scope["headers"] if name == b"host"), b"unknown.invalid")
    path = scope.get("raw_path") or quote(scope["path"], errors="replace").encode()
    query = scope.get("query_string")
    return f"{scope.get('scheme', 'http')}://" + (host + path + (b"?" + query if query else b"")).decode("latin-1")
