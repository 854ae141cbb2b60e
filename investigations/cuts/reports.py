"""A stored report as a request that can be sent again, and what it lacks for that."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from faultcap.drafting import reports
from faultcap.drafting.request_values import values_in, with_values
from faultcap.errors import Refusal
from faultcap.importers.telemetry import sentry
from faultcap.importers.types import Failure, Imported
from faultcap.privacy import markers
from faultcap.privacy.recordings import sanitize_recording, sanitize_trace
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.recipe import Need
from faultcap.spec.target import Target
from investigations.anomalies import finding
from investigations.anomalies.contents import Details
from investigations.anomalies.models import Occurrence
from investigations.cuts.models import Reported
from investigations.intake import traces
from investigations.intake.arrivals import Sanitizers
from investigations.workflow.models import Investigation
from projects.errors import Conflict
from projects.models import Actor

USER, BODY = "user", "body"
NO_REQUEST = (
    "No evidence names a request that met a server error. Attach a Sentry event, a trace or a recording of one."
)


class Prepared(NamedTuple):
    report: reports.Report
    questions: list[Need]
    """What an analyst can still supply."""


def of_occurrence(occurrence: Occurrence) -> Reported:
    details: Details = finding.details_of(occurrence)
    captured = finding.captured_in(occurrence) if occurrence.recording and occurrence.recording.is_live else None
    return Reported(
        payload=details.payload,
        recording=captured.recording if captured else None,
        trace_ids=details.trace_refs,
        occurred_at=details.occurred_at,
    )


def of_investigation(investigation: Investigation, actor: Actor) -> Reported:
    """From the latest evidence that names a failing request."""
    for piece in investigation.evidence.select_related("content", "details").order_by("-number"):
        payload = piece.material.payload
        # An attached file holds a list of findings.
        for one in [each["payload"] for each in sentry.objects_in(payload) if "payload" in each] or [payload]:
            reported = Reported(payload=one, recording=piece.material.recording, trace_ids=piece.origin.trace_ids)
            with suppress(Refusal):
                reports.report_in(_imported(reported, actor))
                return reported
    raise Conflict(NO_REQUEST, code="no_request")


def prepare(reported: Reported, values: Mapping[str, str], target: Target, actor: Actor) -> Prepared:
    """An empty value leaves the stand-in that sanitizing put there."""
    imported, sanitizer = _imported(reported, actor), Sanitizers(actor.project).new()
    stored = reports.report_in(imported)
    # A pseudonym has the form of its original, so what sanitizing replaced, it replaces again.
    again = reports.report_in(_sanitized(imported, sanitizer))
    stand_ins = dict(_stand_ins(stored, again))
    report = reports.report_in(imported, values)
    report.occurred_at = report.occurred_at or reported.occurred_at
    originals = {value: values[name] for name, value in stand_ins.items() if values.get(name)}
    exchanges = [replace(each, request=with_values(each.request, originals)) for each in report.recording.exchanges]
    report.recording, report.supplied = replace(report.recording, exchanges=exchanges), list(values.values())
    needs = reports.draft_report(report, Sanitizer.throwaway(), target=target).recipe.needs
    questions = [each for each in needs if isinstance(each, Need) and (each.name == USER or each in report.needs)]
    if stored.user and (stored.user != again.user or _is_a_marker(stored.user)):
        questions.append(Need(name=USER, reason="Sanitizing replaced the report's user id."))
    questions += [Need(name=name, reason=f"Sanitizing replaced it with {value}") for name, value in stand_ins.items()]
    return Prepared(report, list({each.name: each for each in questions if each.name not in values}.values()))


def _imported(reported: Reported, actor: Actor) -> Imported:
    payload = reported.payload if isinstance(reported.payload, dict) else {}
    if sentry.is_event(set(payload)) and sentry.text(sentry.part(payload, "request"), "url"):
        return Imported(format="sentry", failures=[sentry.failure_of(payload)])
    exchanges = reported.recording.exchanges if reported.recording else []
    if any(each.response and each.response.status >= 500 for each in exchanges):
        return Imported(format="har", recording=reported.recording)
    if "span_id" in payload and reported.trace_ids:
        # Read each time, so that revoking a trace holds here too.
        trace = traces.read(reported.trace_ids[0], actor=actor)
        failure = Failure(title="", fingerprint=[], payload=payload, trace_ids=[trace.trace_id])
        return Imported(format="otlp", failures=[failure], traces=[trace])
    raise Conflict(NO_REQUEST, code="no_request")


def _sanitized(imported: Imported, sanitizer: Sanitizer) -> Imported:
    return Imported(
        format=imported.format,
        recording=imported.recording and sanitize_recording(sanitizer, imported.recording),
        traces=[sanitize_trace(sanitizer, trace) for trace in imported.traces],
        failures=[
            each if imported.traces else replace(each, payload=sanitizer.json(each.payload))
            for each in imported.failures
        ],
    )


def _stand_ins(stored: reports.Report, again: reports.Report) -> Iterator[tuple[str, str]]:
    """Each under a name of its own. One that an earlier answer gave is the draft's to capture."""
    names: dict[str, str] = {}
    answers = ""
    for exchange, other in zip(stored.recording.exchanges, again.recording.exchanges, strict=True):
        unchanged = {value for _, value in values_in(other.request)}
        for place, value in values_in(exchange.request):
            is_replaced = _is_a_marker(value) or (value not in unchanged and not place.startswith("header."))
            if is_replaced and value not in names.values() and value not in answers:
                name = next(each for n in count(1) if (each := place if n == 1 else f"{place}.{n}") not in names)
                names[name] = value
                yield name, value
        answers += msgspec.json.encode(exchange.response).decode()


def _is_a_marker(value: str) -> bool:
    return bool(markers.ANY.search(value)) or markers.OMITTED in value
