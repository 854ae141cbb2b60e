"""Calls that really leave the workspace, to a dependency's declared `url` and nowhere else."""

import http.client
import re
import threading
from collections import defaultdict
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec

from faultcap import seam
from faultcap.limits import limit, setting
from faultcap.runner.gateway.answers import Intent, Intents
from faultcap.runner.gateway.calls import Answer, Blocked, Call, Unanswered, end_to_end, of_answer
from faultcap.runner.gateway.matching import Question, differences
from faultcap.spec.common import Headers
from faultcap.spec.target import Dependency

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


class Live:
    """One attempt's live calls. A write is sent once for all the attempts and repetitions of a run."""

    def __init__(self, intents: Intents) -> None:
        self.upstream = Upstream()
        self._intents = intents
        self._reached: set[str] = set()
        self._lock = threading.Lock()

    def require_allowed(self, call: Call, dependency: Dependency, approver: str | None) -> None:
        if dependency.mode == "live_readonly" and not _is_safe(call):
            raise Blocked(
                f"{call} is a write, and live_readonly allows only {', '.join(SAFE_METHODS)}. "
                "Supply a fixture for it, or use live_explicit with an approval."
            )
        if dependency.mode == "live_explicit" and not approver:
            raise Blocked(f"{call} would go live, and nobody has approved {call.dependency} for this run.")
        if ".." in re.split(r"[/\\;]", unquote(call.path)):
            raise Blocked(f"{call} leads out of the dependency's declared url.")

    def answer(
        self, call: Call, question: Question, approver: str | None, *, misled: bool
    ) -> tuple[Answer, dict[str, str]]:
        """The answer and its evidence. `misled` says that the run has already been given an answer that is not real."""
        dependency = question.dependency
        evidence = {"fetched_at": seam.now().isoformat(timespec="seconds")}
        if approver:
            evidence["approved_by"] = approver
        if dependency.mode == "live_readonly" or (dependency.effect != "write" and _is_safe(call)):
            return self.upstream.send(call, dependency, is_read=True), evidence

        intent = Intent(
            tool=question.tool,
            args=question.args,
            args_hash=question.args_hash,
            occurrence=question.occurrence,
            in_setup=question.in_setup,
            evidence=evidence,
        )
        earlier = self._claim(call, intent, misled=misled)
        if earlier is None:
            answer = self.upstream.send(call, dependency, is_read=False)
            self._intents.finish(msgspec.structs.replace(intent, answer=answer))
            return answer, evidence
        if earlier.answer is None:
            raise Unanswered(
                f"The live write {call} was begun earlier in this run and its answer never came. It is not sent "
                "again: find out what the dependency did, and supply that as a fixture."
            )
        return earlier.answer, earlier.evidence

    def _claim(self, call: Call, intent: Intent, *, misled: bool) -> Intent | None:
        """The same write as made earlier, or None once this attempt holds the right to send it."""
        with self._lock:
            made = {earlier.key: earlier for earlier in self._intents.made(intent.tool)}
            self._reached.add(intent.key)
            if intent.key in made:
                return made[intent.key]
            if misled:
                raise Unanswered(f"The live write {call} was not sent, since an earlier call had no answer.")
            # An id or a time that is new in every attempt would otherwise make the same write look like another.
            for earlier in made.values():
                if earlier.key not in self._reached and earlier.in_setup == intent.in_setup:
                    fields = ", ".join(found.field for found in differences(earlier.args, intent.args))
                    raise Unanswered(
                        f"The live write {call} was not sent: this run has already made one that differs in "
                        f"{fields or 'occurrence'}. If that is new in every run, list it under `volatile`."
                    )
            return None if self._intents.begin(intent) else intent


def _is_safe(call: Call) -> bool:
    claimed = [value for name in METHOD_OVERRIDES for value in call.headers.get(name, [])]
    return all(method.upper() in SAFE_METHODS for method in (call.method, *claimed, *call.query.get("_method", [])))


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
        return Answer(status=response.status, source=dependency.mode, headers=of_answer(headers, body), body=body)

    def _body(self, response: http.client.HTTPResponse, call: Call) -> bytes:
        with response:
            body = response.read(self._most + 1)
        if len(body) > self._most:
            raise Unanswered(f"The live answer to {call} is over {self._most} bytes. Raise {setting('body_bytes')}.")
        if response.length:
            raise http.client.IncompleteRead(body)
        return body
