"""Taking in reports: from the API, from Sentry's SDKs, from OTLP exporters and from Faultcap's own findings."""

from collections.abc import Iterable, Sequence
from typing import Any, Unpack

from msgspec.structs import replace

from capsules import vault
from capsules.vault import lock
from capsules.vault.lineage import Lineage
from faultcap.importers.types import Failure, Imported, Recording
from faultcap.privacy.recordings import sanitize_recording
from faultcap.spec.recipe import Recipe
from investigations.anomalies.contents import Captured, Coverage, Reproducer
from investigations.anomalies.models import Anomaly, Channel
from investigations.intake import traces
from investigations.intake.arrivals import Sanitizers, arrival_of, subjects_of, with_recording
from investigations.intake.grouping import Batch, Receipt
from projects.models import AccessScope, Actor


def report(
    failure: Failure,
    source: str,
    *,
    subjects: Iterable[str] = (),
    recording: Recording | None = None,
    dropped_reports: int = 0,
    actor: Actor,
) -> Receipt:
    actor.require_reporting()
    sanitizer = Sanitizers(actor.project).new()
    captured = Captured(sanitize_recording(sanitizer, recording), sanitizer.report) if recording else None
    arrival = arrival_of(failure, source, sanitizer, captured)
    arrival.subjects = [*subjects, *subjects_of(sanitizer)]
    arrival.details = replace(arrival.details, coverage=Coverage.of(recording, dropped_reports))
    with lock.queued():
        if captured:
            sealed = vault.seal(actor.project, "recording", captured, subjects=arrival.subjects)
            with_recording(arrival, sealed, arrival.details.coverage)
        return _only(Batch(actor, Channel.API).store([arrival]))


def report_events(events: Sequence[Failure], *, actor: Actor) -> None:
    """Sentry events. Each is stored unless it names an erased person; if all do, the whole is refused."""
    actor.require_reporting()
    if not events:
        return
    with lock.one_thread():
        sanitizers = Sanitizers(actor.project)
        arrivals = [arrival_of(event, "sentry", sanitizers.new()) for event in events]
        if not any(Batch(actor, Channel.SENTRY).store(arrivals)):
            raise vault.Suppressed


def report_telemetry(imported: Imported, *, actor: Actor) -> int:
    """Keep every trace, and report its errors and any logged exceptions. Gives how many were refused."""
    actor.require_reporting()
    sanitizers = Sanitizers(actor.project)
    prepared = traces.prepare(imported, "otlp", sanitizers)
    logged = [arrival_of(failure, "otlp", sanitizers.new()) for failure in traces.apart_from_traces(imported)]
    with lock.queued():
        kept = traces.store(actor.project, prepared)
        receipts = Batch(actor, Channel.OTLP).store([*logged, *(each for trace in kept for each in trace.arrivals)])
    spans = sum(len(each.trace.spans) for each in prepared) - sum(len(each.trace.spans) for each in kept)
    return spans + receipts[: len(logged)].count(None)


def report_found(
    title: str,
    source: str,
    *,
    fingerprint: Sequence[str],
    payload: dict[str, Any],
    recipe: Recipe,
    target: str = "",
    build: str = "",
    scope: AccessScope | None = None,
    actor: Actor,
    **lineage: Unpack[Lineage],
) -> Anomaly:
    """A failure that comes with its recipe, as from an exploration or a bundle."""
    actor.require_reporting()
    failure = Failure(title=title, fingerprint=list(fingerprint), payload=payload)
    arrival = arrival_of(failure, source, Sanitizers(actor.project).new())
    arrival.details = replace(arrival.details, reproducer=Reproducer(recipe=recipe, target=target, build=build))
    arrival.lineage = lineage
    return Anomaly.objects.get(pk=_only(Batch(actor, Channel.FAULTCAP, scope).store([arrival])).anomaly)


def _only(receipts: list[Receipt | None]) -> Receipt:
    [receipt] = receipts
    if receipt is None:
        raise vault.Suppressed
    return receipt
