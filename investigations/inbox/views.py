from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render

from capsules import vault
from capsules.lifecycle.retention.holds import expiry_of
from faultcap.importers.reading import KNOWN_FORMATS
from investigations.anomalies import finding, triage
from investigations.anomalies.contents import Details, Heading, Summary
from investigations.anomalies.finding import UNRESOLVED
from investigations.anomalies.models import Anomaly, Import, Occurrence, Rank, Status
from investigations.inbox import presenting
from investigations.intake import importing, traces
from investigations.workflow.models import Investigation
from projects.actors import dsn
from projects.models import Actor, Role
from projects.pages.views import go_to, page_url, project_action, project_page, refusal_shown_on, tabs
from projects.paging import paginate

TEMPLATES = "investigations/inbox"
MOST_SHOWN = 200
EVERY_STATUS = "all"


class InboxFilters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=500, widget=forms.SearchInput)
    status = forms.ChoiceField(
        required=False, choices=[(UNRESOLVED, "Unresolved"), *Status.choices, (EVERY_STATUS, "All")]
    )


class UploadForm(forms.Form):
    file = forms.FileField(allow_empty_file=True, help_text=f"{KNOWN_FORMATS}. It may be gzipped.")


class DismissalForm(forms.Form):
    reason = forms.CharField(label="Why dismiss it?", max_length=2000)


@project_page()
def inbox(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    filters = InboxFilters(request.GET)
    filters.is_valid()
    status = filters.cleaned_data.get("status") or finding.UNRESOLVED
    found = finding.anomalies(filters.cleaned_data.get("q", ""), "" if status == EVERY_STATUS else status, actor=actor)
    page = paginate(request, found.order_by("rank", "-last_seen"))
    context = {
        "filters": filters,
        "page": page,
        "rows": [{"row": row, "heading": heading} for row, heading in vault.with_contents(page.rows, Heading)],
        "has_any": bool(page.rows) or finding.anomalies(actor=actor).exists(),
        "form": UploadForm(),
    }
    return render(request, f"{TEMPLATES}/inbox.html", context)


@project_page()
def anomaly_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return _anomaly_page(request, actor, finding.anomaly(id, actor=actor), DismissalForm())


def _anomaly_page(request: HttpRequest, actor: Actor, anomaly: Anomaly, form: DismissalForm) -> HttpResponseBase:
    notable = finding.notable(anomaly)
    wanted = request.GET.get("occurrence", "most_complete")
    occurrence = notable.get(wanted) or Occurrence.objects.filter(anomaly=anomaly).get_for(actor, wanted)
    details = finding.details_of(occurrence)
    state = occurrence.recording.state if occurrence.recording else "live"
    expected, observed = presenting.expected_and_observed(details)
    context = {
        "anomaly": anomaly,
        "heading": vault.unseal(anomaly.content, Heading),
        "is_open": anomaly.rank != Rank.CLOSED,
        "reason": triage.reason_for(anomaly),
        "investigation": _investigation(anomaly, actor),
        "occurrence": occurrence,
        "details": details,
        "expected": expected,
        "observed": observed,
        "verdict": presenting.coverage_verdict(
            details.coverage, has_recipe=bool(details.reproducer), recording_state=state
        ),
        "notable": [{"name": name, "is_current": name == wanted} for name in notable],
        "traces": traces.references(details.trace_refs, actor=actor),
        "attachments": vault.with_contents(finding.attachments(anomaly, actor=actor)[:MOST_SHOWN], Summary),
        "form": form,
    }
    has_requests = occurrence.recording and occurrence.recording.is_live
    views = {"report": "Report", **({"requests": "Requests"} if has_requests else {}), "occurrences": "Occurrences"}
    context |= tabs(request, **views)
    context |= _tab(context["tab"], request, anomaly, occurrence, details)
    return render(request, f"{TEMPLATES}/anomaly.html", context, status=400 if form.errors else 200)


def _investigation(anomaly: Anomaly, actor: Actor) -> Investigation | None:
    return Investigation.objects.visible_to(actor).filter(anomaly=anomaly, content__state="live").first()


def _tab(name: Any, request: HttpRequest, anomaly: Anomaly, occurrence: Occurrence, details: Details) -> dict[str, Any]:
    if name == "occurrences":
        page = paginate(request, finding.occurrences(anomaly))
        return {"page": page, "rows": finding.with_details(page.rows, anomaly.project)}
    if name == "requests" and (captured := finding.captured_in(occurrence)):
        return {"requests": presenting.requests_around(captured.recording, details.position)}
    exchange = details.exchange
    payload = details.payload if isinstance(details.payload, dict) else {}
    return {
        "raised": presenting.raised_in(payload),
        "detail": presenting.as_text(payload.get("detail") or ""),
        "sent": exchange and presenting.as_http(exchange.request),
        "answer": exchange and exchange.response and presenting.as_http(exchange.response),
        "payload": "" if details.payload is None else presenting.as_text(details.payload),
    }


@project_action()
def dismiss(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    form = DismissalForm(request.POST)
    if form.is_valid():
        with refusal_shown_on(form):
            return go_to(request, triage.dismiss(id, form.cleaned_data["reason"], actor=actor))
    return _anomaly_page(request, actor, finding.anomaly(id, actor=actor), form)


@project_action()
def resolve(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return go_to(request, triage.resolve(id, actor=actor))


@project_action()
def reopen(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return go_to(request, triage.reopen(id, actor=actor))


@project_page()
def imports(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    anomaly = finding.anomaly(request.GET["anomaly"], actor=actor) if "anomaly" in request.GET else None
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        file = form.cleaned_data["file"]
        with refusal_shown_on(form, "file"):
            upload = importing.import_file(
                file.file, file.name, anomaly_id=anomaly.id if anomaly else None, actor=actor
            )
            return go_to(request, upload)
    earlier = Import.objects.visible_to(actor).filter(content__state="live").select_related("content", "sender")
    page = paginate(request, earlier)
    address = urlsplit(request.build_absolute_uri("/"))
    context = {
        "form": form,
        "anomaly": anomaly,
        "page": page,
        "rows": vault.with_contents(page.rows, Summary),
        "dsn": dsn.address_of(dsn.current_key(actor.project), address.geturl()),
        "origin": f"{address.scheme}://{address.netloc}",
    }
    return render(request, f"{TEMPLATES}/imports.html", context, status=400 if form.errors else 200)


@project_page()
def import_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    upload = importing.own_or_visible(id, actor=actor)
    context = importing.described(upload, actor)
    summary = context["summary"]
    state = upload.recording.state if upload.recording else "live"
    context |= {
        "rows": context["anomalies"][:MOST_SHOWN],
        "verdict": presenting.coverage_verdict(summary.coverage, recording_state=state),
        "traces": traces.references(summary.trace_refs[:MOST_SHOWN], actor=actor),
        "raw_expires": upload.raw and upload.raw.is_live and expiry_of(upload.raw),
    }
    return render(request, f"{TEMPLATES}/import.html", context)


@project_page(Role.ADMIN)
def raw(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return raw_download(id, actor)


@project_page()
def trace_page(request: HttpRequest, actor: Actor, trace_id: str) -> HttpResponseBase:
    trace = traces.read(trace_id, actor=actor)
    context = {"trace": trace, "rows": presenting.span_rows(trace.spans), "width": presenting.CHART_WIDTH}
    return render(request, f"{TEMPLATES}/trace.html", context)


@project_action(write_role=Role.APPROVER)
def revoke_trace(request: HttpRequest, actor: Actor, trace_id: str) -> HttpResponseBase:
    traces.revoke(trace_id, actor=actor)
    messages.success(request, "The trace is revoked. Nothing that refers to it can read it now.")
    return go_to(request, page_url("inbox", actor.project))


def raw_download(import_id: UUID, actor: Actor) -> StreamingHttpResponse:
    raw = importing.open_raw(import_id, actor=actor)
    headers = {"Content-Disposition": f'attachment; filename="upload-{import_id}"', "Content-Length": str(raw.size)}
    return StreamingHttpResponse(vault.stream(raw), content_type="application/octet-stream", headers=headers)
