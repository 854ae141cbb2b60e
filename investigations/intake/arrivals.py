"""Sanitizing a reported failure, which makes it ready to store. Nothing here holds a lock."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from capsules import vault
from capsules.sanitizing.rules import policy_for
from capsules.vault.lineage import Lineage
from capsules.vault.models import Sealed
from faultcap.importers.types import Exchange, Failure
from faultcap.privacy.report import Report
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.journal import Body
from investigations.anomalies.contents import Captured, Coverage, Details
from projects.models import Project

LONGEST_TITLE = 300
LONGEST_EXCERPT = 16_000
LETTERS = re.compile(r"[^\W\d_]{3,}")
TRACE_ID = re.compile(r"[0-9a-fA-F]{32}")


@dataclass
class Arrival:
    details: Details
    group: bytes
    """What makes it the same anomaly as another. Not sanitized, so only its keyed digest is stored."""
    event_id: str | None = None
    subjects: list[str] = field(default_factory=list)
    lineage: Lineage = field(default_factory=Lineage)
    recording: Sealed | None = None
    former_group: bytes | None = None


class Sanitizers:
    """Gives a new sanitizer for each thing, reading the project's key and policy once."""

    def __init__(self, project: Project) -> None:
        self.key = vault.pseudonym_key(project)
        self.policy = policy_for(project)

    def new(self) -> Sanitizer:
        return Sanitizer(self.key, self.policy, hides_usernames=True)


def subjects_of(sanitizer: Sanitizer) -> list[str]:
    return [f"{kind}:{value}" for kind, value in sanitizer.subjects]


def arrival_of(failure: Failure, source: str, sanitizer: Sanitizer, captured: Captured | None = None) -> Arrival:
    """With `captured`, pass the sanitizer that read it, so that what it found there is replaced here too."""
    links = [reference for reference in failure.trace_ids if not TRACE_ID.fullmatch(reference)]
    payload, (title, shown_source, fingerprint, links) = _sanitized(
        sanitizer, failure.payload, [failure.title, source, failure.fingerprint, links]
    )
    fingerprint = _without_removed_words(fingerprint, [failure.title, failure.payload], [title, payload])
    exchanges = captured.recording.exchanges if captured else []
    position = failure.exchange if failure.exchange is not None and failure.exchange < len(exchanges) else None
    details = Details(
        title=shortened(title),
        source=shortened(shown_source),
        fingerprint=[shortened(part) for part in fingerprint],
        # A recording's findings are sealed with it, once.
        report=Report(policy=sanitizer.policy.label) if captured else sanitizer.report,
        payload=payload,
        occurred_at=failure.occurred_at,
        trace_refs=[*_trace_ids(failure.trace_ids), *links],
        exchange=None if position is None else _excerpt(exchanges[position]),
        position=position,
    )
    group = msgspec.json.encode([source, failure.fingerprint])
    former = msgspec.json.encode([source, failure.former_fingerprint]) if failure.former_fingerprint else None
    return Arrival(details, group, failure.event_id, [] if captured else subjects_of(sanitizer), former_group=former)


def with_recording(arrival: Arrival, sealed: Sealed, coverage: Coverage) -> Arrival:
    """An erasure that finds a person in either the occurrence or its recording takes both."""
    arrival.details = replace(arrival.details, coverage=coverage)
    arrival.recording = sealed
    arrival.lineage = Lineage(derived_from=[sealed], extracted_from=[sealed])
    return arrival


def _sanitized(sanitizer: Sanitizer, payload: Any, texts: list[Any]) -> tuple[Any, list[Any]]:
    # The payload goes alone, so that a project's JSONPath rules start at its root. Each informs the other.
    sanitizer.json(texts)
    return sanitizer.json(payload), sanitizer.json(texts)


def _without_removed_words(fingerprint: list[str], before: list[Any], after: list[Any]) -> list[str]:
    """A message's shape has `*` for its numbers, which breaks up the values and escapes that a sanitizer knows."""
    written = cache(lambda: [msgspec.json.encode(each) for each in (before, after)])

    def kept(word: re.Match[str]) -> str:
        is_removed = word[0] not in after[0] and [word[0].encode() in text for text in written()] == [True, False]
        return "*" if is_removed else word[0]

    return [LETTERS.sub(kept, part) if "*" in part else part for part in fingerprint]


def _trace_ids(references: Iterable[str]) -> list[str]:
    return [reference.lower() for reference in references if TRACE_ID.fullmatch(reference)]


def shortened(text: str) -> str:
    """Only after sanitizing: half of a secret would no longer be recognised."""
    return text if len(text) <= LONGEST_TITLE else text[: LONGEST_TITLE - 1] + "…"


def _excerpt(exchange: Exchange) -> Exchange:
    request, response = exchange.request, exchange.response
    return replace(
        exchange,
        request=replace(request, body=_start_of(request.body)),
        response=response and replace(response, body=_start_of(response.body)),
        messages=[],
    )


def _start_of(body: Body) -> Body:
    if len(body.text) <= LONGEST_EXCERPT:
        return body
    return replace(body, text=body.text[:LONGEST_EXCERPT], missing="truncated")
