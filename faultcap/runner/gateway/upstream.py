"""Sends a live call to its dependency's declared `url`. It follows no redirect and uses no proxy."""

import http.client
from collections import defaultdict
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from faultcap.limits import limit, setting
from faultcap.runner.gateway.calls import Answer, Call, Unanswered, end_to_end
from faultcap.spec.common import Headers
from faultcap.spec.target import Dependency

TIMEOUT = 60


class Upstream:
    def __init__(self) -> None:
        self._idle: dict[str, list[http.client.HTTPConnection]] = defaultdict(list)
        self._most = limit("body_bytes")

    def send(self, call: Call, dependency: Dependency, *, is_read: bool) -> Answer:
        """A kept connection may have been closed at the far end, and only a read can then be sent again."""
        url = urlsplit(dependency.url or "")
        try:
            if is_read and (kept := self._kept(call.dependency)):
                with suppress(ConnectionError):
                    return self._exchange(kept, url, call, dependency)
            kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
            return self._exchange(kind(url.hostname or "", url.port, timeout=TIMEOUT), url, call, dependency)
        except (OSError, http.client.HTTPException) as error:
            raise Unanswered(f"The live call {call} failed ({type(error).__name__}). Check its `url`.") from error

    def close(self) -> None:
        for name in list(self._idle):
            while connection := self._kept(name):
                connection.close()

    def _kept(self, name: str) -> http.client.HTTPConnection | None:
        try:
            return self._idle[name].pop()
        except IndexError:
            return None

    def _exchange(
        self, connection: http.client.HTTPConnection, url: SplitResult, call: Call, dependency: Dependency
    ) -> Answer:
        path = url.path if call.path == "/" and url.path else url.path.rstrip("/") + call.path
        query = "&".join(filter(None, (url.query, call.query_string)))
        sent = {name: ", ".join(values).encode() for name, values in end_to_end(call.headers).items()}
        sent["accept-encoding"] = b"identity"
        try:
            connection.request(call.method, path + (query and f"?{query}"), call.as_sent or call.body or None, sent)
            response = connection.getresponse()
            body = self._body(response, call)
        except BaseException:
            connection.close()
            raise
        self._idle[call.dependency].append(connection)
        headers: Headers = {}
        for name, value in response.getheaders():
            headers.setdefault(name.lower(), []).append(" ".join(value.split()))
        return Answer(status=response.status, source=dependency.mode, headers=end_to_end(headers), body=body)

    def _body(self, response: http.client.HTTPResponse, call: Call) -> bytes:
        with response:
            body = response.read(self._most + 1)
        if len(body) > self._most:
            raise Unanswered(f"The live answer to {call} is over {self._most} bytes. Raise {setting('body_bytes')}.")
        if response.length:
            raise http.client.IncompleteRead(body)
        return body
