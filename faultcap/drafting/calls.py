"""Chooses the exchanges that a recipe repeats, and finds those that overlapped."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from faultcap.drafting.notes import Notes
from faultcap.errors import Refusal
from faultcap.importers.traffic.exchanges import was_cut_short
from faultcap.importers.types import Exchange, Recording
from faultcap.judge.timeline import counted
from faultcap.privacy import markers
from faultcap.privacy.messages import ASSET_TYPE, json_in, media_type
from faultcap.spec.recipe import Capture

URL = re.compile(r"(?P<scheme>https?|wss?)://(?:[^/?#@]*@)?(?P<host>[^/?#]+)(?P<path>[^?#]*)\??(?P<query>[^#]*)", re.I)
ASSET_KINDS = frozenset({"image", "font", "stylesheet", "script", "media", "manifest", "texttrack"})
ASSET_PATH = re.compile(r"\.(?:css|m?js|map|ico|png|jpe?g|gif|svg|webp|avif|woff2?|ttf|otf|eot|webmanifest)$", re.I)
NEVER_SENT = re.compile(r"blocked|name_not_resolved|connection_refused|internet_disconnected", re.I)
READS = frozenset({"GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT", "QUERY"})
CLOCK_ERROR = timedelta(milliseconds=1.5)
"""Recorders round times to the millisecond, so requests that follow each other at once seem to overlap by this."""


@dataclass(eq=False)
class Call:
    """An exchange on its way to becoming a step."""

    exchange: Exchange
    host: str
    path: str
    query: str
    id: str = ""
    order: int = 0
    principal: str | None = None
    captures: dict[str, str | Capture] = field(default_factory=dict)

    @property
    def method(self) -> str:
        return self.exchange.request.method

    @property
    def status(self) -> int | None:
        return self.exchange.response.status if self.exchange.response else None

    @property
    def failed(self) -> bool:
        return (self.status or 0) >= 500 or self.cut_short

    @property
    def cut_short(self) -> bool:
        return was_cut_short(self.exchange)

    @property
    def refused(self) -> bool:
        return self.status in (401, 403)

    @property
    def writes(self) -> bool:
        return self.method not in READS

    @property
    def stream(self) -> str | None:
        if self.status == 101:
            return "websocket"
        answer = self.exchange.response
        media = media_type(answer.headers) if answer else self.header("accept")
        return "sse" if media == "text/event-stream" and self.method == "GET" and not self.failed else None

    @property
    def answer_text(self) -> str:
        answer = self.exchange.response
        return answer.body.text if answer and not answer.body.base64 else ""

    @cached_property
    def sent_fields(self) -> dict[str, Any]:
        """The named values of its JSON or form body, at any depth."""
        text = self.exchange.request.body.text
        fields: dict[str, Any] = {}
        queue = [json_in(text) or dict(parse_qsl(text))]
        for value in queue:
            for name, item in value.items() if isinstance(value, dict) else ():
                if isinstance(item, dict):
                    queue.append(item)
                else:
                    fields.setdefault(name, item)
        return fields

    @cached_property
    def sent_secrets(self) -> list[str]:
        request = self.exchange.request
        return markers.SECRET.findall(f"{request.url} {request.headers} {request.body.text}")

    def header(self, name: str) -> str:
        return next(iter(self.exchange.request.headers.get(name, ())), "")

    def answer_headers(self, name: str) -> list[str]:
        return self.exchange.response.headers.get(name, []) if self.exchange.response else []


def choose(recording: Recording, host: str | None, notes: Notes) -> list[Call]:
    calls = [
        Call(exchange, re.sub(":(?:80|443)$", "", url["host"].lower()), url["path"] or "/", url["query"])
        for exchange in recording.exchanges
        if (url := URL.match(exchange.request.url)) and re.fullmatch("[A-Z][A-Z_-]*", exchange.request.method)
    ]
    wanted = [call for call in calls if not _is_incidental(call)]
    if not wanted:
        raise Refusal(
            "The recording holds no request to repeat: only static files, or nothing. Record the failure again.",
            code="nothing_to_draft",
        )
    host = _host(wanted, host)
    chosen = [call for call in wanted if call.host == host]
    if left_out := len(recording.exchanges) - len(wanted):
        notes.guess(f"Left out {counted(left_out, 'request')} for static files, preflights or what was never sent.")
    for other, count in Counter(call.host for call in wanted if call.host != host).items():
        notes.guess(f"Left out {counted(count, 'request')} to {other}, taking {host} for the target.")
    for other in dict.fromkeys(call.host for call in wanted if call.failed and call.host != host):
        notes.warn(
            f"{other} also answered with a server error. If that is the target, draft again with it as the host."
        )
    if recording.dropped:
        notes.warn(f"The recording lacks {counted(recording.dropped, 'request')}, which later ones may depend on.")
    for order, call in enumerate(chosen):
        call.order = order
    return chosen


def _is_incidental(call: Call) -> bool:
    exchange = call.exchange
    if exchange.kind == "mock" or (exchange.response is None and NEVER_SENT.search(exchange.error)):
        return True
    if call.failed or call.writes:
        return False
    if call.method == "OPTIONS":
        return bool(call.header("access-control-request-method"))
    if exchange.kind in ASSET_KINDS:
        return True
    media = media_type(exchange.response.headers) if exchange.response else ""
    return bool(ASSET_TYPE.fullmatch(media) or ASSET_PATH.search(call.path)) and not json_in(call.answer_text)


def _host(calls: list[Call], wanted: str | None) -> str:
    weights: Counter[str] = Counter()
    for call in calls:
        # A page's beacons to other sites can outnumber the requests to its own server.
        is_foreign = call.header("sec-fetch-site") == "cross-site" or call.exchange.kind in ("ping", "beacon")
        weights[call.host] += (1 if is_foreign else 10) * (1 + call.writes + 10 * call.failed)
    if wanted is None:
        return weights.most_common(1)[0][0]
    if wanted.lower() not in weights:
        raise Refusal(f"The recording has no request to {wanted}. It has: {', '.join(weights)}.", code="unknown_host")
    return wanted.lower()


def overlapping(calls: list[Call]) -> list[list[Call]]:
    """The calls in order, in groups whose members were all under way at one instant."""
    is_fine = any(call.exchange.started_at and call.exchange.started_at.microsecond for call in calls)
    error = CLOCK_ERROR if is_fine else timedelta(seconds=1)
    groups: list[list[Call]] = []
    for call in calls:
        if groups and all(_overlap(other, call, error) for other in groups[-1]):
            groups[-1].append(call)
        else:
            groups.append([call])
    return groups


def _overlap(first: Call, second: Call, error: timedelta) -> bool:
    began, then = first.exchange.started_at, second.exchange.started_at
    if not began or not then or first.stream or second.stream:
        return False
    if first.status is None or (300 <= first.status < 400 and _redirects_to(first, second)):
        return False
    return then + error < began + timedelta(milliseconds=min(first.exchange.duration_ms or 0, 1e9))


def _redirects_to(first: Call, second: Call) -> bool:
    return any(place.partition("?")[0].endswith(second.path) for place in first.answer_headers("location"))
