"""Takes reports and uploads into an investigation."""

from typing import IO
from uuid import UUID

from django.db import transaction

from capsules import vault
from capsules.vault.models import Sealed
from faultcap.drafting.drafting import lost_its_cookies
from faultcap.judge.timeline import counted
from faultcap.privacy.report import Report
from investigations.anomalies.contents import Coverage, Details, Summary
from investigations.anomalies.finding import attachments, captured_in
from investigations.anomalies.models import Anomaly, Import, Occurrence
from investigations.intake import traces
from investigations.intake.importing import import_file
from investigations.workflow import history
from investigations.workflow.access import add_part, lock, open_investigation
from investigations.workflow.models import Evidence, Investigation, Material, Origin
from projects.errors import Conflict
from projects.models import Actor, Role

STRIPPED = "The browser stripped cookies and Authorization headers from the recording, if there were any."


def attach_file(investigation: Investigation, file: IO[bytes], name: str, *, actor: Actor) -> Evidence:
    """Only the investigation's members see what it holds."""
    open_investigation(investigation.id, actor)
    actor.require(Role.ANALYST)
    upload = import_file(file, name, anomaly_id=_anomaly(investigation).id, scope=investigation.scope, actor=actor)
    with transaction.atomic():
        lock(investigation, actor)
        return _take_upload(investigation, upload, actor)


@transaction.atomic
def attach_occurrence(investigation: Investigation, occurrence_id: UUID, *, actor: Actor) -> Evidence:
    lock(investigation, actor)
    occurrence = Occurrence.objects.get_for(actor, occurrence_id)
    details = vault.unseal(occurrence.content, Details)  # As stored, since evidence is corrected on its own.
    return _take(
        investigation,
        occurrence,
        actor,
        source=f"a report from {details.source} ({occurrence.get_channel_display()})",
        payload=details.payload,
        report=details.report,
        coverage=details.coverage,
        trace_ids=details.trace_refs,
        raw=occurrence.upload.raw if occurrence.upload else None,
    )


@transaction.atomic
def gather(investigation: Investigation, *, actor: Actor) -> None:
    """Take in the files that were attached to the anomaly itself."""
    lock(investigation, actor)
    if investigation.anomaly:
        for upload in attachments(investigation.anomaly, actor=actor).reverse():
            _take_upload(investigation, upload, actor)


def references_of(investigation: Investigation) -> list[Sealed]:
    """The original evidence, to which a capsule and a regression case keep a reference."""
    pieces = list(investigation.evidence.select_related("original", "details"))
    originals = [piece.original for piece in pieces if piece.original]
    spans = traces.sealed_for(trace_ids_of(pieces), actor=investigation.admitted_by)
    return [sealed for sealed in (investigation.content, *originals, *spans) if sealed.is_live]


def trace_ids_of(pieces: list[Evidence]) -> list[str]:
    return list(dict.fromkeys(trace_id for piece in pieces for trace_id in piece.origin.trace_ids))


def _anomaly(investigation: Investigation) -> Anomaly:
    if investigation.anomaly is None:
        raise Conflict("This investigation's anomaly is gone. Import the file as a new one.", code="anomaly_gone")
    return investigation.anomaly


def _take_upload(investigation: Investigation, upload: Import, actor: Actor) -> Evidence:
    summary = vault.unseal(upload.content, Summary)
    return _take(
        investigation,
        upload,
        actor,
        source=f"the {upload.format} file {summary.name}",
        payload=[{"title": finding.title, "payload": finding.payload} for finding in summary.findings],
        report=Report(policy=summary.policy),
        coverage=summary.coverage,
        trace_ids=summary.trace_refs,
        raw=upload.raw,
    )


def _take(
    investigation: Investigation,
    holder: Occurrence | Import,
    actor: Actor,
    *,
    source: str,
    payload: object,
    report: Report,
    coverage: Coverage,
    trace_ids: list[str],
    raw: Sealed | None,
) -> Evidence:
    if taken := investigation.evidence.filter(original=holder.content).first():
        return taken
    has_recording = holder.recording is not None and holder.recording.is_live
    captured = captured_in(holder) if has_recording else None
    recording = captured.recording if captured and captured.recording.exchanges else None
    lacks = [*coverage.gaps, *_sampling(payload)]
    if holder.recording and not has_recording:
        lacks.append(f"Its recording is {holder.recording.state}.")
    if recording and lost_its_cookies(recording):
        lacks.append(STRIPPED)
    holds = [counted(len(recording.exchanges), "request") if recording else "a report without requests"]
    holds += [counted(len(trace_ids), "trace reference")] if trace_ids else []
    origin = Origin(
        source=source,
        sender=str(holder.sender),
        summary=" and ".join(holds),
        lacks=lacks,
        trace_ids=trace_ids,
        report=captured.report if captured else report,
    )
    sources = [holder.content, *([holder.recording] if holder.recording and has_recording else [])]
    content, details = seal_piece(investigation, Material(recording=recording, payload=payload), origin, sources)
    links = {"content": content, "details": details, "original": holder.content, "raw": raw}
    piece = add_part(Evidence, investigation, **links, contextual=recording is None, added_by=actor)
    history.record(investigation, actor, "evidence_attached", figure=piece.number, link=holder.get_absolute_url())
    return piece


def seal_piece(
    investigation: Investigation, material: Material, origin: Origin, sources: list[Sealed]
) -> tuple[Sealed, Sealed]:
    project, owner = investigation.project, investigation.content
    content = vault.seal(project, "evidence", material, part_of=owner)
    # Whoever is erased from a source, if only by a subject that its sender declared, is erased here too.
    vault.link(owner, derived_from=[source for source in sources if source.is_live])
    vault.inherit_subjects(owner, sources)
    return content, vault.seal(project, "evidence", origin, part_of=owner)


def _sampling(payload: object) -> list[str]:
    """A Sentry event says when the trace that it belongs to was not kept."""
    contexts = payload.get("contexts") if isinstance(payload, dict) else None
    trace = contexts.get("trace") if isinstance(contexts, dict) else None
    was_dropped = isinstance(trace, dict) and trace.get("sampled") is False
    return ["Its trace was sampled out, so the calls around the failure are missing."] if was_dropped else []
