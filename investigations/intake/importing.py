"""Importing a file: all of it is stored, or none."""

import hashlib
from dataclasses import dataclass, field
from typing import IO, Any
from uuid import UUID

import msgspec
from msgspec.structs import replace

from capsules import ledger, vault
from capsules.vault import lock
from capsules.vault.lineage import batches
from capsules.vault.models import Sealed
from faultcap.importers.reading import read_stream
from faultcap.importers.types import Failure, Imported
from faultcap.privacy.recordings import sanitize_recording
from investigations.anomalies import finding, headings
from investigations.anomalies.contents import Captured, Coverage, Finding, Summary
from investigations.anomalies.models import Anomaly, Channel, Import, Occurrence
from investigations.intake import traces
from investigations.intake.arrivals import Arrival, Sanitizers, arrival_of, shortened, subjects_of, with_recording
from investigations.intake.grouping import Batch
from investigations.intake.traces import Prepared
from projects.errors import Conflict, NotFound
from projects.models import AccessScope, Actor, Role

RAW_NOT_KEPT = "The file names someone who was erased, so it was not kept as it came."
SEEN_BEFORE = "What this file holds was imported before, so nothing was counted again."


@dataclass
class Sanitized:
    """A file that has been read and is ready to store."""

    format: str
    summary: Summary
    arrivals: list[Arrival] = field(default_factory=list)
    captured: Captured | None = None
    traces: list[Prepared] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)


def import_file(
    file: IO[bytes], name: str, *, anomaly_id: UUID | None = None, scope: AccessScope | None = None, actor: Actor
) -> Import:
    """With `anomaly_id` the file becomes evidence of that anomaly. `scope` restricts who sees what it holds."""
    actor.require_reporting()
    anomaly = None
    if anomaly_id:
        actor.require(Role.ANALYST)
        anomaly = finding.anomaly(anomaly_id, actor=actor)
        scope = scope or anomaly.scope
    ready = _sanitized(read_stream(file, name), name, Sanitizers(actor.project))
    try:
        raw = [vault.seal_file(actor.project, "raw_artifact", file, subjects=ready.subjects)]
    except vault.Suppressed:
        raw = []
    try:
        with lock.shared():
            return _store(ready, raw, anomaly, scope, actor)
    except BaseException:
        vault.destroy(actor.project, raw)
        raise


def _sanitized(imported: Imported, name: str, sanitizers: Sanitizers) -> Sanitized:
    source, shared = imported.format, sanitizers.new()
    failures = _identified(imported.failures or _default_failures(imported, name), imported)
    ready = Sanitized(source, Summary(name="", policy=shared.policy.label))
    if imported.recording:
        ready.captured = Captured(sanitize_recording(shared, imported.recording), shared.report)
        ready.arrivals = [arrival_of(failure, source, shared, ready.captured) for failure in failures]
    else:
        imported.failures = failures
        ready.traces = traces.prepare(imported, source, sanitizers)
        ready.arrivals = [arrival_of(each, source, sanitizers.new()) for each in traces.apart_from_traces(imported)]
    ready.summary = replace(
        ready.summary,
        name=shortened(shared.text(name)),
        counts=imported.counts,
        warnings=imported.warnings,
        coverage=Coverage.of(imported.recording),
        trace_refs=[trace.trace_id for trace in imported.traces],
    )
    about = [*(each.subjects for each in ready.arrivals), *(each.subjects for each in ready.traces)]
    ready.subjects = list({*subjects_of(shared), *(subject for subjects in about for subject in subjects)})
    return ready


def _identified(failures: list[Failure], imported: Imported) -> list[Failure]:
    """A recording or a trace is of one happening, however often it is uploaded. So is a test report, if it has a time.

    Two test runs can write the same report without one.
    """
    timed = imported.cases and all(each.occurred_at for each in failures) and (imported.cases, failures)
    if not (happening := imported.recording or imported.traces or timed):
        return failures
    digest = hashlib.sha256(msgspec.json.encode(happening)).hexdigest()
    return [replace(each, event_id=each.event_id or f"{digest}/{index}") for index, each in enumerate(failures)]


def _default_failures(imported: Imported, name: str) -> list[Failure]:
    """Many failures answer 200, such as a message stored twice. Someone who uploads one still means to report it."""
    if imported.recording and imported.recording.exchanges:
        first = imported.recording.exchanges[0]
        identity, observed = [first.request.url, str(first.started_at)], "No request answered with a server error"
    elif imported.traces:
        identity, observed = [imported.traces[0].trace_id], "No span has an error"
    else:
        return []
    return [
        Failure(
            title=f"Reported in {name}",
            fingerprint=[name, *identity],
            payload={"observed": observed},
            trace_ids=[trace.trace_id for trace in imported.traces[:20]],
        )
    ]


def _store(
    ready: Sanitized, raw: list[Sealed], anomaly: Anomaly | None, scope: AccessScope | None, actor: Actor
) -> Import:
    project, summary = actor.project, ready.summary
    upload = Import(project=project, scope=scope, format=ready.format, anomaly=anomaly, sender=actor)
    upload.raw = next(iter(raw), None)
    for arrival in ready.arrivals:
        arrival.lineage["extracted_from"] = raw
    if ready.captured:
        upload.recording = vault.seal(project, "recording", ready.captured, subjects=ready.subjects, extracted_from=raw)
        for arrival in ready.arrivals:
            with_recording(arrival, upload.recording, summary.coverage)
    kept = traces.store(project, ready.traces, scope, raw) if ready.traces else []
    arrivals = [*ready.arrivals, *(arrival for trace in kept for arrival in trace.arrivals)]
    refused = len(ready.traces) - len(kept)
    notes = [] if raw else [RAW_NOT_KEPT]
    if anomaly:
        findings = [Finding(each.details.title, each.details.payload) for each in arrivals]
        summary = replace(summary, findings=findings, anomalies=[anomaly.id])
    else:
        receipts = Batch(actor, Channel.UPLOAD, scope, upload).store(arrivals)
        refused += receipts.count(None)
        summary = replace(summary, anomalies=list(dict.fromkeys(each.anomaly for each in receipts if each)))
        counted = Occurrence.objects.filter(upload=upload.id).values("id")
        ids = [each.occurrence for each in receipts if each]
        if ids and not refused and not any(counted.filter(id__in=batch).exists() for batch in batches(ids)):
            notes.append(SEEN_BEFORE)
    if refused:
        notes.append(f"Reports and traces left out because they name someone who was erased: {refused}.")
    summary = replace(summary, warnings=[*summary.warnings, *notes])
    subjects = ready.subjects if anomaly else ()
    upload.content = vault.seal(project, "import", summary, subjects=subjects, extracted_from=raw)
    upload.save(force_insert=True)
    ledger.record(project, actor, "evidence.imported", upload.id, upload.content, format=ready.format)
    return upload


def own_or_visible(import_id: UUID, *, actor: Actor) -> Import:
    upload = Import.objects.select_related("content", "raw", "recording", "sender").get_for(actor, import_id)
    if not actor.has(Role.VIEWER) and upload.sender_id != actor.id:
        raise NotFound("import")
    return upload


def described(upload: Import, actor: Actor) -> dict[str, Any]:
    """The import with its summary and its anomalies as they stand. A reporter is not shown their headings."""
    summary = vault.unseal(upload.content, Summary)
    headings.renew(actor.project)
    visible = Anomaly.objects.visible_to(actor).exclude(count=0, merged_into=None).select_related("content")
    rows = {row.id: row for batch in batches(summary.anomalies) for row in visible.filter(id__in=batch)}
    titles = dict(headings.of_each(rows.values())) if actor.has(Role.VIEWER) else {}
    listed = (rows[id] for id in summary.anomalies if id in rows)
    anomalies = [{"row": row, **({"heading": titles[row]} if row in titles else {})} for row in listed]
    return {"row": upload, "summary": summary, "anomalies": anomalies}


def open_raw(import_id: UUID, *, actor: Actor) -> Sealed:
    """The file as it came, secrets and all. Each reading is written in the ledger."""
    actor.require(Role.ADMIN)
    upload = own_or_visible(import_id, actor=actor)
    if upload.raw is None:
        raise Conflict(RAW_NOT_KEPT, code="raw_not_kept")
    vault.require(upload.raw)
    ledger.record(actor.project, actor, "raw_artifact.exported", upload.id, upload.raw)
    return upload.raw
