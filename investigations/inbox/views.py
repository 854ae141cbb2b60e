from dataclasses import replace
from typing import Any
from urllib.parse import urlencode, urlsplit
from uuid import UUID

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase, QueryDict, StreamingHttpResponse
from django.shortcuts import redirect, render

from capsules import vault
from capsules.lifecycle.retention.holds import expiry_of
from investigations.anomalies import finding, headings, triage
from investigations.anomalies.contents import Details, Summary
from investigations.anomalies.models import Anomaly, Import, Occurrence
from investigations.anomalies.states import Standing
from investigations.inbox import presenting
from investigations.inbox.forms import DismissalForm, TitleForm, UploadForm
from investigations.intake import importing, traces
from investigations.workflow.models import Investigation
from projects.actors import dsn
from projects.models import Actor, Role
from projects.pages.views import go_to, page_url, project_action, project_page, refusal_shown_on, tabs
from projects.paging import paginate

TEMPLATES = "investigations/inbox"
MOST_SHOWN = 200


@project_page()
def anomaly_page(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return _anomaly_page(request, actor, finding.anomaly(id, actor=actor))


def _anomaly_page(request: HttpRequest, actor: Actor, anomaly: Anomaly, **sent: BaseForm) -> HttpResponseBase:
    notable = finding.notable(anomaly)
    wanted = request.GET.get("occurrence", "most_complete")
    occurrence = notable.get(wanted) or Occurrence.objects.get_for(actor, wanted)
    if not anomaly.reports().filter(pk=occurrence.pk).exists():  # The link is from before an unmerge.
        return redirect(occurrence)
    details, heading, standing = finding.details_of(occurrence), headings.of(anomaly), Standing(anomaly, actor)
    state = occurrence.recording.state if occurrence.recording else "live"
    expected, observed = presenting.expected_and_observed(details)
    headings.renew(actor.project, merged_into=anomaly)
    context: dict[str, Any] = {
        "anomaly": anomaly,
        "heading": heading,
        "standing": standing,
        "moves": {move.name.lower(): True for move in standing.moves},
        "reason": triage.reason_for(anomaly),
        "investigation": _investigation(anomaly, actor),
        "merged": headings.of_each(anomaly.merged.select_related("content").order_by("created_at")[:MOST_SHOWN]),
        "inbox": _inbox(request, actor),
        "kept": _kept(request),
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
        "dismissal": DismissalForm(),
        "renaming": TitleForm(initial={"title": heading.title}),
        **sent,
    }
    has_requests = occurrence.recording and occurrence.recording.is_live
    views = {"report": "Report", **({"requests": "Requests"} if has_requests else {}), "occurrences": "Occurrences"}
    context |= tabs(request, **views)
    # After a refused form the request's own path takes only POST.
    context["tabs"] = [
        replace(tab, url=tab.url.replace(request.path, anomaly.get_absolute_url(), 1)) for tab in context["tabs"]
    ]
    context |= _tab(context["tab"], request, anomaly, occurrence, details)
    return render(request, f"{TEMPLATES}/anomaly.html", context, status=400 if sent else 200)


def _inbox(request: HttpRequest, actor: Actor) -> str:
    """With the filters that the anomaly was opened from."""
    return f"{page_url('inbox', actor.project)}?{QueryDict(request.GET.get('inbox', '')).urlencode()}".removesuffix("?")


def _kept(request: HttpRequest) -> str:
    return f"?{urlencode({'inbox': request.GET['inbox']})}" if "inbox" in request.GET else ""


def _stay(request: HttpRequest, anomaly: Anomaly) -> HttpResponseBase:
    return go_to(request, anomaly.get_absolute_url() + _kept(request))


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
            return _stay(request, triage.dismiss(id, form.cleaned_data["reason"], actor=actor))
    return _anomaly_page(request, actor, finding.anomaly(id, actor=actor), dismissal=form)


@project_action()
def rename(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    form = TitleForm(request.POST)
    if form.is_valid():
        with refusal_shown_on(form):
            return _stay(request, triage.rename(id, form.cleaned_data["title"], actor=actor))
    return _anomaly_page(request, actor, finding.anomaly(id, actor=actor), renaming=form)


@project_action()
def resolve(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return _stay(request, triage.resolve(id, actor=actor))


@project_action()
def reopen(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return _stay(request, triage.reopen(id, actor=actor))


@project_action()
def unmerge(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponseBase:
    return _stay(request, triage.unmerge(id, actor=actor))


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
