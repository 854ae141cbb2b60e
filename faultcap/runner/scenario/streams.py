"""Collects the messages of a server-sent event stream or a WebSocket until the run settles."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from faultcap.limits import limit, setting
from faultcap.runner.scenario.context import Context
from faultcap.runner.scenario.credentials import as_principal
from faultcap.runner.scenario.wire import NoResponse, Wire
from faultcap.spec.common import seconds
from faultcap.spec.journal import Body, GapFound, StreamClosed, StreamMessage, StreamOpened
from faultcap.spec.messages import Message, compose
from faultcap.spec.placeholders import as_text, expand_json
from faultcap.spec.recipe import Listen, Request, Step

# What journalling one message costs, so that a flood of empty ones also reaches the limit.
MESSAGE_OVERHEAD = 256


class Flooded(Exception):
    pass


class Stream:
    def __init__(self, context: Context, step: Step, listen: Listen, cause: int) -> None:
        """Raises Unsendable or Unbound. A stream that does not open is journalled, and is unmeasured."""
        self.context = context
        self.step = step
        self.last_message = time.monotonic()
        self._room = limit("body_bytes")
        self._closing = False
        self._interrupt: Callable[[], None] = lambda: None
        self._thread: threading.Thread | None = None
        written = compose(Request(path=listen.sse or listen.websocket or "", headers=listen.headers), context.values)
        if listen.sse:
            written.headers.setdefault("accept", ["text/event-stream"])
        message = as_principal(written, step.principal, context)
        greetings = [as_text(expand_json(greeting, context.values)) for greeting in listen.send]
        try:
            messages = self._open_sse(message) if listen.sse else self._open_websocket(message, greetings)
        except NoResponse as no_response:
            context.recorder.add(StreamClosed(step=step.id, early=f"never opened: {no_response}"), cause)
            return
        self._opened = context.recorder.add(StreamOpened(step=step.id), cause).seq
        self._thread = threading.Thread(target=self._collect, args=(messages,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        with suppress(OSError):
            self._interrupt()
        if self._thread:
            self._thread.join()

    def _collect(self, messages: Iterator[StreamMessage]) -> None:
        early: str | None = "was closed by the target before the run settled"
        try:
            for message in messages:
                self._spend(MESSAGE_OVERHEAD)
                self.last_message = time.monotonic()
                self.context.recorder.add(message, self.context.activity.cause)
        except Flooded:
            early = f"passed {limit('body_bytes'):,} bytes ({setting('body_bytes')})"
            self.context.recorder.add(
                GapFound(outcome="capture_incomplete", reason=f"the stream {self.step.id} {early}"),
                self.context.activity.cause,
            )
        except Exception as error:  # Whatever ends this thread must show, or the stream would look whole.
            early = f"broke before the run settled ({error or type(error).__name__})"
        ended_by_us = self._closing and self._room >= 0
        self.context.recorder.add(StreamClosed(step=self.step.id, early=None if ended_by_us else early), self._opened)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Flooded

    def _open_sse(self, message: Message) -> Iterator[StreamMessage]:
        wire = Wire(self.context, message, seconds(self.step.timeout))
        self._interrupt = wire.interrupt
        wire.send()
        response = wire.begin()
        if response.status != 200 or "text/event-stream" not in response.getheader("content-type", "").lower():
            wire.close()
            raise NoResponse(f"the answer was {response.status}, and not an event stream")
        wire.stop_clock()

        def lines() -> Iterator[bytes]:
            with wire:
                while line := response.readline(self._room + 1):
                    self._spend(len(line))
                    yield from line.removeprefix(b"\xef\xbb\xbf").splitlines()

        return self._events(lines())

    def _events(self, lines: Iterator[bytes]) -> Iterator[StreamMessage]:
        data: list[bytes] = []
        fields: dict[bytes, str] = {}
        for line in lines:
            name, _, value = line.partition(b":")
            if name == b"data":
                data.append(value.removeprefix(b" "))
            elif name in (b"event", b"id"):
                fields[name] = value.removeprefix(b" ").decode(errors="replace")
            elif not line:
                event = fields.pop(b"event", None)
                if data:
                    body = Body.of(b"\n".join(data))
                    yield StreamMessage(step=self.step.id, body=body, event=event, id=fields.get(b"id"))
                data = []

    def _open_websocket(self, message: Message, greetings: list[str]) -> Iterator[StreamMessage]:
        from websockets.exceptions import ConnectionClosed, WebSocketException
        from websockets.sync.client import connect
        from websockets.typing import Subprotocol

        timeout = seconds(self.step.timeout)
        headers = dict(message.headers)
        protocols = [name.strip() for line in headers.pop("sec-websocket-protocol", ()) for name in line.split(",")]
        try:
            # Given a socket, the library connects nowhere else and follows no redirect.
            raw = self.context.system.connect(timeout)
            raw.settimeout(None)
            self._interrupt = lambda: raw.shutdown(socket.SHUT_RDWR)
            connection = connect(
                self.context.system.url.replace("http", "ws", 1) + message.path,
                sock=raw,
                subprotocols=[Subprotocol(name) for name in protocols] or None,
                additional_headers=[(name, value) for name, values in headers.items() for value in values],
                user_agent_header=None,
                open_timeout=timeout,
                ping_interval=None,
                max_size=self._room,
            ).__enter__()
            for greeting in greetings:
                connection.send(greeting)
        except (OSError, ValueError, WebSocketException) as error:
            raise NoResponse(str(error) or type(error).__name__) from None

        def frames() -> Iterator[StreamMessage]:
            try:
                for frame in connection:
                    self._spend(len(frame))
                    yield StreamMessage(
                        step=self.step.id, body=Body(frame) if isinstance(frame, str) else Body.of(frame)
                    )
            except ConnectionClosed as closed:
                if closed.sent and closed.sent.code == 1009:
                    self._spend(self._room + 1)
            finally:
                connection.close_timeout = 0
                connection.close()

        return frames()
