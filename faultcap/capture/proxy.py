"""A reverse proxy that records what passes through it, as the client saw it."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from faultcap.capture.tape import HUNG_UP, Tape
from faultcap.importers.traffic.exchanges import recording_of
from faultcap.importers.types import Recording
from faultcap.limits import limit

HOP_BY_HOP = {"connection", "expect", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"}
COOKIE_DOMAIN = re.compile(r";\s*domain=[^;]*", re.IGNORECASE)
Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class RecordingProxy:
    def __init__(self, upstream: URL, *, keep_host: bool, on_finished: Callable[[Tape], None]) -> None:
        """With `keep_host` the server sees the proxy's address as its own, so its links lead back through it."""
        self.upstream = str(upstream.origin())
        self.keep_host = keep_host
        self.on_finished = on_finished
        self.tapes: list[Tape] = []
        self.dropped = 0
        self._room = limit("upload_bytes")
        self._calls: set[asyncio.Future[aiohttp.ClientResponse]] = set()

    def recording(self) -> Recording:
        return recording_of([tape.exchange() for tape in self.tapes], creator="faultcap record", dropped=self.dropped)

    @asynccontextmanager
    async def serving(self, port: int) -> AsyncIterator[str]:
        """Listens on loopback, and gives the address."""
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_field_size=65536,
        )
        # Or aiohttp would send a request again when the server hangs up, which the client never did.
        self._session._retry_connection = False
        server = web.Server(
            self._handle, handler_cancellation=True, access_log=None, auto_decompress=False, max_field_size=65536
        )
        runner = web.ServerRunner(server, shutdown_timeout=1)
        async with self._session:
            await runner.setup()
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
                yield f"http://127.0.0.1:{runner.addresses[0][1]}"
            finally:
                await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        url = f"http://{request.host}{request.rel_url.raw_path_qs}"
        tape = Tape(request.method, url, request.raw_headers, limit("body_bytes"))
        try:
            if request.headers.get("Upgrade", "").lower() == "websocket":
                return await self._relay_websocket(request, tape)
            return await self._relay(request, tape)
        except (asyncio.CancelledError, ConnectionResetError):
            tape.error = "" if tape.status else HUNG_UP
            raise
        except aiohttp.ClientError as problem:
            tape.error = f"The server did not answer in full: {type(problem).__name__}."
            if tape.status or not isinstance(problem, aiohttp.ClientConnectorError):
                # The client should meet the same broken connection as it would with no proxy.
                if request.transport:
                    request.transport.close()
                return web.Response(status=502)
            return web.Response(status=502, text=f"faultcap record cannot connect to {self.upstream}.\n")
        finally:
            self._keep(tape)

    def _keep(self, tape: Tape) -> None:
        tape.finish()
        if tape.size <= self._room:
            self._room -= tape.size
            self.tapes.append(tape)
        else:
            self.dropped += 1
        self.on_finished(tape)

    async def _relay(self, request: web.BaseRequest, tape: Tape) -> web.StreamResponse:
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        async for piece in request.content.iter_any():
            tape.request_body.add(piece)
            body += piece
        tape.request_body.complete = True
        async with await self._call(request, bytes(body)) as answer:
            response = web.StreamResponse(status=answer.status, reason=answer.reason)
            response.headers.extend(self._answer_headers(request, answer.headers))
            headers = list(response.headers.items())
            await response.prepare(request)
            tape.mark_time()
            tape.status, tape.response_headers = answer.status, headers
            async for piece in answer.content.iter_any():
                tape.response_body.add(piece)
                tape.response_body.complete = answer.content.at_eof()
                tape.mark_time()
                await response.write(piece)
            tape.response_body.complete = True
            return response

    async def _call(self, request: web.BaseRequest, body: bytes) -> aiohttp.ClientResponse:
        """The call outlives a client that hangs up, so the server finishes its work and only the answer is lost."""
        call = asyncio.ensure_future(
            self._session.request(
                request.method,
                self._url(request),
                headers=self._request_headers(request),
                data=body or None,
                allow_redirects=False,
            )
        )
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            call.add_done_callback(_discard_answer)
            raise

    async def _relay_websocket(self, request: web.BaseRequest, tape: Tape) -> web.StreamResponse:
        headers = self._request_headers(request)
        protocols = [name.strip() for name in headers.get("Sec-WebSocket-Protocol", "").split(",") if name.strip()]
        plain = [(name, value) for name, value in headers.items() if not name.lower().startswith("sec-websocket-")]
        tape.response_body.complete = True
        try:
            server = await self._session.ws_connect(self._url(request), headers=plain, protocols=protocols)
        except aiohttp.WSServerHandshakeError as refusal:
            tape.status = refusal.status
            return web.Response(status=refusal.status)
        async with server:
            client = web.WebSocketResponse(protocols=[server.protocol] if server.protocol else ())
            await client.prepare(request)
            tape.status = 101
            await asyncio.gather(_pump(client, server, lambda data: None), _pump(server, client, tape.add_message))
        return client

    def _url(self, request: web.BaseRequest) -> URL:
        return URL(self.upstream + "/" + request.rel_url.raw_path_qs.removeprefix("/"), encoded=True)

    def _request_headers(self, request: web.BaseRequest) -> CIMultiDict[str]:
        headers = _end_to_end(request.headers)
        if not self.keep_host:
            headers.popall("Host", None)
            for name in ("Origin", "Referer"):
                if name in headers:
                    headers[name] = headers[name].replace(f"http://{request.host}", self.upstream, 1)
        return headers

    def _answer_headers(self, request: web.BaseRequest, given: CIMultiDictProxy[str]) -> CIMultiDict[str]:
        headers: CIMultiDict[str] = CIMultiDict()
        for name, value in _end_to_end(given).items():
            if name.lower() == "set-cookie":
                headers.add(name, COOKIE_DOMAIN.sub("", value))
            else:
                headers.add(name, value.replace(f"{self.upstream}/", f"http://{request.host}/"))
        return headers


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in HOP_BY_HOP)


def _discard_answer(call: asyncio.Future[aiohttp.ClientResponse]) -> None:
    if not call.cancelled() and not call.exception():
        call.result().close()


async def _pump(source: Socket, sink: Socket, note: Callable[[bytes], None]) -> None:
    with suppress(ConnectionError):
        async for message in source:
            if not isinstance(message.data, str | bytes):
                break
            data = message.data.encode() if isinstance(message.data, str) else message.data
            note(data)
            await sink.send_frame(data, message.type)
    await sink.close()
