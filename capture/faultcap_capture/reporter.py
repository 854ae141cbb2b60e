"""Reports failing requests to a store, from a thread of its own. A request only ever appends to a bounded list."""

import atexit
import logging
import os
import threading
import time
import traceback
import uuid
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import msgspec

from faultcap import http
from faultcap.capture.tape import Tape
from faultcap.errors import Refusal
from faultcap.importers.traffic.exchanges import failure_at, route_of
from faultcap.importers.types import Request, Response
from faultcap.importers.values import heading
from faultcap.privacy.recordings import sanitize_recording
from faultcap.privacy.sanitizer import Sanitizer
from faultcap_capture.history import leading_to

logger = logging.getLogger(__name__)
ATTEMPTS = 3
SECONDS_AT_EXIT = 2


@dataclass(frozen=True, kw_only=True)
class Settings:
    url: str
    """The project in the store's API: https://faultcap.example.com/api/v1/projects/shop."""
    token: str
    source: str = "capture"
    requests: int = 50
    """At most this many earlier requests go with a failure."""
    everyone: bool = False
    """Send other clients' earlier requests too, and not only those that overlap the failure."""
    remembered: int = 200
    body_bytes: int = 64 * 1024
    queue: int = 20
    timeout: float = 5
    pause: float = 1
    """Seconds before a second attempt. Drops are reported on their own after 30 times this."""

    def __post_init__(self) -> None:
        if urlsplit(self.url).scheme not in ("http", "https") or not self.token.strip():
            raise Refusal("Capture needs a project's API address as `url`, and a reporter's `token`.")
        if self.queue < 1:
            raise Refusal("Capture needs a `queue` of at least 1.")


@dataclass(frozen=True, eq=False)
class Failed:
    tape: Tape
    recent: list[Tape]
    raised: traceback.TracebackException | None
    kind: tuple[str, int]


class Undelivered(Exception):
    """Its message holds nothing of the report, so it may be logged."""


class Reporter:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._key = os.urandom(32)
        self._reset()
        # A server that loads the application and then forks leaves its threads behind.
        os.register_at_fork(after_in_child=self._reset)
        atexit.register(self.flush, SECONDS_AT_EXIT)

    def _reset(self) -> None:
        self.sent = self.dropped = self._told = 0
        self._recent: deque[Tape] = deque(maxlen=self.settings.remembered)
        self._waiting: list[Failed] = []
        self._sending = False
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def finished(self, tape: Tape, error: BaseException | None = None) -> None:
        """Note a request that has ended. Never raises, and never waits for the store."""
        try:
            tape.finish()
            failed = None
            if error is not None or tape.status >= 500:
                tape.status = tape.status or 500
                # Not the exception itself, which would keep every frame's variables alive.
                raised = (
                    None if error is None else traceback.TracebackException.from_exception(error, lookup_lines=False)
                )
                failed = raised, (route_of(Request(method=tape.method, url=tape.url)), tape.status)
            with self._changed:
                if failed:
                    self._enqueue(Failed(tape, list(self._recent), *failed))
                self._recent.append(tape)
        except Exception as problem:
            self._drop(type(problem).__name__)

    def flush(self, seconds: float) -> bool:
        """Wait until every report has been sent or dropped, and say whether that happened in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting and not self._sending, seconds)

    def _enqueue(self, failed: Failed) -> None:
        self._waiting.append(failed)
        if len(self._waiting) > self.settings.queue:
            # The commonest gives way, so that a flood of one failure does not cost a rare one.
            [(commonest, _)] = Counter(each.kind for each in self._waiting).most_common(1)
            self._waiting.remove(next(each for each in reversed(self._waiting) if each.kind == commonest))
            self.dropped += 1
        if self._thread is None:
            thread = threading.Thread(target=self._work, name="faultcap-capture", daemon=True)
            thread.start()
            self._thread = thread
        self._changed.notify_all()

    def _drop(self, why: str) -> None:
        with self._changed:
            self.dropped += 1
        logger.warning("Faultcap dropped a report: %s.", why)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._sending = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting, 30 * self.settings.pause)
                failed = self._waiting.pop(0) if self._waiting else None
                self._sending, dropped = failed is not None, self.dropped
            try:
                if failed or dropped > self._told:
                    self._deliver(self._report(failed) if failed else _drops_alone(), dropped)
            except Exception as problem:
                if failed:
                    self._drop(str(problem) if isinstance(problem, Undelivered) else type(problem).__name__)

    def _deliver(self, report: dict[str, Any], dropped: int) -> None:
        settings = self.settings
        body = msgspec.json.encode(report | {"source": settings.source, "dropped_reports": dropped - self._told})
        headers = {
            "Authorization": f"Bearer {settings.token.strip()}",
            "Content-Type": "application/json",
            "Idempotency-Key": str(uuid.uuid4()),
        }
        url = f"{settings.url.rstrip('/')}/anomalies"
        for attempt in range(ATTEMPTS):
            time.sleep(settings.pause * attempt)
            status = None
            with suppress(http.NoAnswer), http.request("POST", url, headers, body, timeout=settings.timeout) as answer:
                status = answer.status
            if status and status < 500 and status != 429:
                break
        if not status or status >= 300:
            raise Undelivered(f"the store answered {status}" if status else "the store did not answer")
        self.sent, self._told = self.sent + 1, dropped

    def _report(self, failed: Failed) -> dict[str, Any]:
        recent = [tape.exchange() for tape in failed.recent]
        found, index = leading_to(
            failed.tape.exchange(), recent, most=self.settings.requests, everyone=self.settings.everyone
        )
        sanitizer = Sanitizer(self._key, secrets_only=True)
        recording = sanitize_recording(sanitizer, found)
        exchange = recording.exchanges[index]
        failure = failure_at(index, exchange, exchange.response or Response(status=500))
        report = {
            "title": failure.title,
            "fingerprint": [part[:2000] for part in failure.fingerprint],
            "payload": failure.payload,
            "trace_refs": failure.trace_ids,
            "recording": recording,
            "failed_request": index,
        }
        if failed.raised:
            kind, place = failed.raised.exc_type.__name__, failed.raised.stack[-1].name
            observed = heading(kind, sanitizer.text(str(failed.raised)))
            report["payload"] |= {"observed": observed, "detail": sanitizer.text("".join(failed.raised.format()))}
            report["title"] = heading(failure.title, observed)
            report["fingerprint"] += [kind, place]
        return report | {"title": report["title"][:2000]}


def _drops_alone() -> dict[str, Any]:
    return {
        "title": "Capture is incomplete: failures were dropped",
        "payload": {"expected": "Every failure is reported", "observed": "The store was away, slow or refusing"},
    }
