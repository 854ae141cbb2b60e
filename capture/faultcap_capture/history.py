"""Which of the recent requests led to a failure: those of the same client, and those that ran at the same time."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from faultcap.importers.types import Exchange, Recording

SHORTEST_CREDENTIAL = 8
CREDENTIAL_HEADERS = ("authorization", "x-api-key")


def leading_to(failed: Exchange, recent: Sequence[Exchange], *, most: int, everyone: bool) -> tuple[Recording, int]:
    """The recording, and the failed request's place in it. `recent` is oldest first."""
    own = credentials_of(failed)
    unexplained = set(own)
    related = []
    for exchange in reversed(recent):
        used = credentials_of(exchange)
        issued = {credential for credential in own if _issues(exchange, credential)}
        same_client = bool(used & own or issued) or not (used or own)
        if same_client:
            unexplained = (unexplained | (used - own)) - issued
            own |= used
        if same_client or everyone or _overlap(exchange, failed):
            related.append(exchange)
    kept = sorted([*related[:most], failed], key=_start)
    # A credential that no answer here gave out shows that the client had begun before this history does.
    dropped = max(len(related) - most, int(bool(unexplained)))
    recording = Recording(exchanges=kept, creator="faultcap.capture", dropped=dropped)
    return recording, next(index for index, exchange in enumerate(kept) if exchange is failed)


def credentials_of(exchange: Exchange) -> set[str]:
    headers = exchange.request.headers
    tokens = [value.rpartition(" ")[2] for name in CREDENTIAL_HEADERS for value in headers.get(name, ())]
    cookies = [pair.partition("=")[2].strip() for value in headers.get("cookie", ()) for pair in value.split(";")]
    return {value for value in (*tokens, *cookies) if len(value) >= SHORTEST_CREDENTIAL}


def _issues(exchange: Exchange, credential: str) -> bool:
    answer = exchange.response
    return answer is not None and any(
        credential in text for text in (answer.body.text, *answer.headers.get("set-cookie", ()))
    )


def _start(exchange: Exchange) -> datetime:
    assert exchange.started_at
    return exchange.started_at


def _overlap(one: Exchange, other: Exchange) -> bool:
    first, second = sorted((one, other), key=_start)
    return _start(second) < _start(first) + timedelta(milliseconds=first.duration_ms or 0)
