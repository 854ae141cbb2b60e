"""A reverse proxy that records what passes through it, as the client saw it. Headers pass byte for byte."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, TypeVar
from urllib.parse import SplitResult, quote_from_bytes

import h11
from websockets.frames import DATA_OPCODES, Frame
from websockets.protocol import Protocol, Side

from faultcap.capture.tape import HUNG_UP, Tape
from faultcap.compression import CutShort, Undecodable, start_of
from faultcap.importers.traffic.exchanges import NOT_IN_FULL, recording_of
from faultcap.importers.types import Recording
from faultcap.limits import limit

HOP_BY_HOP = re.compile(rb"connection|expect|keep-alive|proxy-connection|te|trailer|transfer-encoding|upgrade", re.I)
COOKIE_DOMAIN = re.compile(rb";\s*domain=[^;]*", re.IGNORECASE)
UPGRADE = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")]
PIECE = 64 * 1024
HEAD_BYTES = 1024 * 1024
Pairs = list[tuple[bytes, bytes]]
T = TypeVar("T")


class HungUp(Exception):
    """The client has gone."""


class Peer:
    """One side's connection."""

    def __init__(self, role: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.http = h11.Connection(role, max_incomplete_event_size=HEAD_BYTES)
        self.reader = reader
        self.writer = writer

    async def next(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            data = await self.reader.read(PIECE)
            if self.http.their_state is h11.IDLE and not self.http.trailing_data[0]:
                # Some clients leave an address in UTF-8, which h11 refuses.
                line, end, rest = data.partition(b"\n")
                data = re.sub(rb"[\x80-\xff]+", lambda raw: quote_from_bytes(raw[0]).encode(), line) + end + rest
            self.http.receive_data(data)
        return event

    async def send(self, *events: Any) -> None:
        self.writer.write(b"".join(self.http.send(event) or b"" for event in events))
        await self.writer.drain()

    def close(self) -> None:
        self.writer.close()


class Client(Peer):
    async def send(self, *events: Any) -> None:
        try:
            await super().send(*events)
        except OSError:
            raise HungUp from None

    async def waiting_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Raises HungUp if the client leaves first."""
        task, gone = asyncio.create_task(work), asyncio.create_task(self._until_gone())
        try:
            await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            raise HungUp
        finally:
            task.cancel()
            gone.cancel()
            await asyncio.gather(task, gone, return_exceptions=True)

    async def _until_gone(self) -> None:
        with suppress(OSError):
            while data := await self.reader.read(PIECE):
                self.http.receive_data(data)

    async def refuse(self, status: int, text: str) -> None:
        headers = [("Content-Length", str(len(text.encode()))), ("Connection", "close")]
        with suppress(h11.LocalProtocolError, HungUp):
            await self.send(h11.Response(status_code=status, headers=headers))
            await self.send(h11.Data(text.encode()), h11.EndOfMessage())


class RecordingProxy:
    def __init__(self, upstream: SplitResult, *, keep_host: bool, on_finished: Callable[[Tape], None]) -> None:
        """With `keep_host` the server sees the proxy's address as its own, so its links lead back through it."""
        self._is_secure = upstream.scheme == "https"
        usual_port = 443 if self._is_secure else 80
        self._address = upstream.hostname, upstream.port or usual_port
        self._host = upstream.netloc.lower().removesuffix(f":{usual_port}").encode("idna")
        self.upstream = f"{upstream.scheme}://{self._host.decode()}"
        self.keep_host = keep_host
        self.on_finished = on_finished
        self.tapes: list[Tape] = []
        self.dropped = 0
        self._room = limit("upload_bytes")
        self._tasks: set[asyncio.Task[Any]] = set()
        self._under_way = 0

    def recording(self) -> Recording:
        return recording_of([tape.exchange() for tape in self.tapes], creator="faultcap record", dropped=self.dropped)

    @asynccontextmanager
    async def serving(self, port: int) -> AsyncIterator[str]:
        """Listens on loopback, and gives the address."""

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._start(self._serve(Client(h11.SERVER, reader, writer)))

        server = await asyncio.start_server(accept, "127.0.0.1", port)
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()
            if self._under_way:
                await asyncio.wait(self._tasks, timeout=1)
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _serve(self, client: Client) -> None:
        with closing(client), suppress(OSError):
            try:
                while isinstance(request := await client.next(), h11.Request):
                    await self._handle(client, request)
                    if set(client.http.states.values()) != {h11.DONE}:
                        return
                    client.http.start_next_cycle()
            except h11.RemoteProtocolError as error:
                await client.refuse(error.error_status_hint, "faultcap record cannot read this request as HTTP.\n")

    async def _handle(self, client: Client, request: h11.Request) -> None:
        host = dict(request.headers).get(b"host") or b"%s:%d" % (
            b"127.0.0.1",
            client.writer.get_extra_info("sockname")[1],
        )
        path = b"/" + re.sub(rb"^https?://[^/?]*", b"", request.target).removeprefix(b"/")
        url = (b"http://" + host + path).decode("latin-1")
        tape = Tape(request.method.decode(), url, request.headers.raw_items(), limit("body_bytes"))
        self._under_way += 1
        try:
            await self._read_body(client, tape, body := bytearray())
            call = self._start(self._call(self._forwarded(request, path, host), bytes(body)))
            await self._relay(client, call, tape, host)
        except HungUp:
            pass
        except (OSError, h11.ProtocolError) as problem:
            # The client meets the same broken connection as it would with no proxy.
            tape.error = f"{NOT_IN_FULL}: {type(problem).__name__}."
        finally:
            self._under_way -= 1
            self._keep(tape)

    def _keep(self, tape: Tape) -> None:
        tape.error = tape.error or ("" if tape.status else HUNG_UP)
        tape.finish()
        if tape.size <= self._room:
            self._room -= tape.size
            self.tapes.append(tape)
        else:
            self.dropped += 1
        self.on_finished(tape)

    async def _read_body(self, client: Client, tape: Tape, body: bytearray) -> None:
        if client.http.they_are_waiting_for_100_continue:
            await client.send(h11.InformationalResponse(status_code=100, headers=[]))
        try:
            while isinstance(event := await client.next(), h11.Data):
                tape.request_body.add(event.data)
                body += event.data
        except (OSError, h11.RemoteProtocolError):
            raise HungUp from None
        tape.request_body.complete = True

    async def _call(self, request: h11.Request, body: bytes) -> tuple[Peer, Any] | None:
        """The server's connection and the head of its answer. None if it cannot be reached."""
        try:
            server = Peer(h11.CLIENT, *await asyncio.open_connection(*self._address, ssl=self._is_secure or None))
        except OSError:
            return None
        try:
            # Without waiting for it to be read: a server may answer first.
            events = (request, h11.Data(body), h11.EndOfMessage())
            server.writer.write(b"".join(server.http.send(event) or b"" for event in events))
            while isinstance(head := await server.next(), h11.InformationalResponse) and head.status_code != 101:
                pass
        except BaseException:
            server.close()
            raise
        return server, head

    async def _relay(
        self, client: Client, call: asyncio.Task[tuple[Peer, Any] | None], tape: Tape, host: bytes
    ) -> None:
        try:
            # The call outlives a client that hangs up, so the server finishes its work and only the answer is lost.
            await client.waiting_for(asyncio.wait([call]))
        except HungUp:
            call.add_done_callback(_discard_answer)
            raise
        if (answered := call.result()) is None:
            tape.error = f"{NOT_IN_FULL}: it could not be reached."
            await client.refuse(502, f"faultcap record cannot connect to {self.upstream}.\n")
            return
        server, head = answered
        with closing(server):
            tape.mark_time()
            tape.status, tape.response_headers = head.status_code, (headers := self._answer_headers(head, host))
            upgrade = UPGRADE if tape.status == 101 else []
            await client.send(type(head)(status_code=tape.status, reason=head.reason, headers=headers + upgrade))
            if upgrade:
                await _relay_websocket(client, server, tape)
            else:
                await client.waiting_for(_relay_body(client, server, tape, dict(head.headers)))

    def _forwarded(self, request: h11.Request, path: bytes, host: bytes) -> h11.Request:
        given = dict(request.headers)
        headers = [(b"Host", host if self.keep_host else self._host)]
        for name, value in _end_to_end(request.headers):
            if name.lower() in (b"origin", b"referer") and not self.keep_host:
                value = value.replace(b"http://" + host, self.upstream.encode(), 1)
            # With an extension, a WebSocket's messages could not be read.
            if name.lower() not in (b"host", b"sec-websocket-extensions"):
                headers.append((name, value))
        headers += [(b"Transfer-Encoding", b"chunked")] if b"transfer-encoding" in given else []
        headers += UPGRADE if given.get(b"upgrade", b"").lower() == b"websocket" else [(b"Connection", b"close")]
        return h11.Request(method=request.method, target=path, headers=headers)

    def _answer_headers(self, head: h11.Response, host: bytes) -> Pairs:
        theirs, ours = f"{self.upstream}/".encode(), b"http://" + host + b"/"
        return [
            (name, COOKIE_DOMAIN.sub(b"", value) if name.lower() == b"set-cookie" else value.replace(theirs, ours))
            for name, value in _end_to_end(head.headers)
        ]


def _end_to_end(headers: Any) -> Pairs:
    is_chunked = b"transfer-encoding" in dict(headers)
    return [
        (name, value)
        for name, value in headers.raw_items()
        if not HOP_BY_HOP.fullmatch(name) and not (is_chunked and name.lower() == b"content-length")
    ]


def _discard_answer(call: asyncio.Task[tuple[Peer, Any] | None]) -> None:
    if not call.cancelled() and not call.exception() and (answered := call.result()):
        answered[0].close()


async def _relay_body(client: Client, server: Peer, tape: Tape, headers: dict[bytes, bytes]) -> None:
    kept = tape.response_body
    while isinstance(event := await server.next(), h11.Data):
        kept.add(event.data)
        tape.mark_time()
        await client.send(event)
    kept.complete = True
    if 0 < kept.size <= kept.most and b"content-encoding" in headers:
        with suppress(Undecodable):
            try:
                start_of(bytes(kept.data), headers[b"content-encoding"].decode("latin-1"), kept.most)
            except CutShort:
                tape.error = f"{NOT_IN_FULL}: its compressed stream stops before its end."
    await client.send(h11.EndOfMessage())


async def _relay_websocket(client: Client, server: Peer, tape: Tape) -> None:
    """The bytes pass as they are, and a copy of the server's is read for its messages."""
    tape.response_body.complete = True
    reading, message = Protocol(Side.CLIENT, max_size=None), bytearray()

    def note(data: bytes) -> None:
        reading.receive_data(data)
        reading.data_to_send()
        for frame in reading.events_received():
            if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                message.extend(frame.data)
                if frame.fin:
                    tape.add_message(bytes(message))
                    message.clear()

    async def pump(source: Peer, sink: Peer) -> None:
        with closing(sink), suppress(OSError):
            data = source.http.trailing_data[0]
            while data := data or await source.reader.read(PIECE):
                if source is server:
                    note(data)
                sink.writer.write(data)
                await sink.writer.drain()
                data = b""

    await asyncio.gather(pump(client, server), pump(server, client))
