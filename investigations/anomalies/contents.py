"""What is sealed for an anomaly, an occurrence, a recording and an import."""

from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from capsules.sanitizing.corrections import Corrections
from faultcap.importers.types import Exchange, Recording
from faultcap.privacy.recordings import sanitize_exchange
from faultcap.privacy.report import Report
from faultcap.spec.recipe import Recipe


class Heading(msgspec.Struct, frozen=True, kw_only=True):
    title: str
    source: str
    fingerprint: list[str]


class Title(msgspec.Struct, frozen=True):
    title: str
    policy: str = ""
    """The label of the policy that last sanitized it."""


class Coverage(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How much of what happened was captured."""

    requests: int = 0
    dropped_requests: int = 0
    incomplete_bodies: int = 0
    dropped_reports: int = 0
    """Other failures that the sender saw and could not deliver."""

    @classmethod
    def of(cls, recording: Recording | None, dropped_reports: int = 0) -> "Coverage":
        recording = recording or Recording()
        return cls(
            requests=len(recording.exchanges),
            dropped_requests=recording.dropped,
            incomplete_bodies=sum(exchange.request.body.missing is not None for exchange in recording.exchanges),
            dropped_reports=dropped_reports,
        )

    @property
    def gaps(self) -> list[str]:
        known = self.requests + self.dropped_requests
        found = (
            (self.dropped_requests, f"Requests not captured: at least {self.dropped_requests:,} of {known:,}."),
            (self.incomplete_bodies, f"Request bodies cut short or left out: {self.incomplete_bodies:,}."),
            (self.dropped_reports, f"Other reports that the sender had to drop: {self.dropped_reports:,}."),
        )
        return [sentence for count, sentence in found if count]


class Reproducer(msgspec.Struct, frozen=True, kw_only=True):
    """A recipe that already shows the failure. It holds only placeholders, so it is kept as it is."""

    recipe: Recipe
    target: str = ""
    build: str = ""


class Details(Heading, frozen=True, kw_only=True, omit_defaults=True):
    """One occurrence, sanitized."""

    report: Report
    payload: Any = None
    occurred_at: datetime | None = None
    trace_refs: list[str] = []
    coverage: Coverage = Coverage()
    exchange: Exchange | None = None
    """The request that failed, with long bodies cut short."""
    position: int | None = None
    """Its index in the recording."""
    reproducer: Reproducer | None = None

    @property
    def release(self) -> str:
        named = self.payload.get("release") if isinstance(self.payload, dict) else None
        return str(named) if type(named) in (str, int, float) else ""

    def corrected(self, corrections: Corrections) -> "Details":
        """As it is shown. What is stored never changes, so later rules are applied each time it is read."""
        details = self
        for sanitizer in corrections.since(self.report.policy):
            exchange = details.exchange and sanitize_exchange(sanitizer, details.exchange)
            payload = sanitizer.json(details.payload)
            title, source, *fingerprint = sanitizer.json([details.title, details.source, *details.fingerprint])
            changes = {"title": title, "source": source, "fingerprint": fingerprint}
            details = msgspec.structs.replace(details, exchange=exchange, payload=payload, **changes)
        return details


class Captured(msgspec.Struct, frozen=True):
    """A sanitized recording, with what was classified in it."""

    recording: Recording
    report: Report


class Finding(msgspec.Struct, frozen=True):
    title: str
    payload: Any = None


class Summary(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an import read, and what came of it."""

    name: str
    policy: str
    counts: dict[str, int] = {}
    warnings: list[str] = []
    coverage: Coverage = Coverage()
    trace_refs: list[str] = []
    findings: list[Finding] = []
    """The failures in attached evidence, which become no anomalies."""
    anomalies: list[UUID] = []
