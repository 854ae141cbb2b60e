"""A report of a failure as the request that met it: from a Sentry event, a trace or a recording."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import msgspec
from msgspec.structs import replace

from faultcap.drafting.drafting import Draft, draft
from faultcap.drafting.principals import CSRF
from faultcap.errors import Refusal
from faultcap.importers.telemetry import sentry
from faultcap.importers.telemetry.stacks import Raised, raised_in_event, raised_in_text
from faultcap.importers.types import Exchange, Failure, Imported, Recording, Request, Response, Trace
from faultcap.privacy.recordings import sanitize_recording
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.journal import Body
from faultcap.spec.recipe import Need, Principal, Recipe, Step, flatten
from faultcap.spec.rules.seeds import arguments_in
from faultcap.spec.target import Target

SIGN_IN = "sign_in"
FILTERED = re.compile(r"\[(Filtered|REDACTED)\]", re.IGNORECASE)
OF_THE_WAY_THERE = re.compile(
    r"cookie|authorization|content-length|content-encoding|baggage|.*trace.*|(x-)?forwarded.*|x-real-ip"
)
"""Headers that the seed replaces, or that a proxy or an SDK added."""
WITH_A_BODY = ("POST", "PUT", "PATCH")
RECORDED_TOKEN = "recorded-token-that-the-seed-replaces"
NO_USER = Need(name="user", reason="The report does not say who was signed in, and the seed needs that user's id.")


@dataclass
class Report:
    title: str
    recording: Recording
    user: str | None = None
    occurred_at: datetime | None = None
    raised: Raised | None = None
    status: int | None = None
    """As recorded. An event has none."""
    needs: list[Need] = field(default_factory=list)
    """What it lacks. Each can be supplied under its name."""
    supplied: list[str] = field(default_factory=list)
    """Values that someone gave so that they are sent, even those that are secrets."""


def report_in(imported: Imported, supplied: Mapping[str, str] = {}) -> Report:
    """The file's first failure. `supplied` may give the `user`, the `body`, and any filtered field by its name."""
    failure = next(iter(imported.failures), None)
    if imported.recording:
        failed = [
            each.response.status
            for each in imported.recording.exchanges
            if each.response and each.response.status >= 500
        ]
        when = next((each.started_at for each in imported.recording.exchanges), None)
        title = failure.title if failure else ""
        return Report(title, imported.recording, supplied.get("user"), when, status=next(iter(failed), None))
    if failure and imported.format == "sentry":
        return report_of_event(failure.payload, failure, supplied)
    if failure and imported.traces:
        return report_of_trace(
            next(each for each in imported.traces if each.trace_id in failure.trace_ids), failure, supplied
        )
    raise Refusal(
        f"This {imported.format} file holds no failure with a request. Give a Sentry event, a trace or a recording.",
        code="no_request",
    )


def report_of_event(event: dict[str, Any], failure: Failure, supplied: Mapping[str, str] = {}) -> Report:
    request = sentry.part(event, "request")
    url, query = sentry.text(request, "url"), request.get("query_string") or ""
    if not url:
        raise Refusal("The event names no request, so there is nothing to send. Give a recording.", code="no_request")
    if not isinstance(query, str):
        query = urlencode(query if isinstance(query, dict) else [tuple(pair) for pair in query], doseq=True)
    given = request.get("headers") or {}
    headers = {str(name).lower(): str(value) for name, value in (given.items() if isinstance(given, dict) else given)}
    report = Report(failure.title, Recording(), occurred_at=failure.occurred_at, raised=raised_in_event(event))
    report.user = supplied.get("user") or sentry.text(sentry.part(event, "user"), "id") or None
    address = url.partition("?")[0], query.removeprefix("?") or urlsplit(url).query
    _add_request(report, sentry.text(request, "method") or "GET", *address, headers, request.get("data"), supplied)
    return report


def report_of_trace(trace: Trace, failure: Failure, supplied: Mapping[str, str] = {}) -> Report:
    def first(attributes: Mapping[str, Any], *names: str) -> str:
        return next((str(attributes[name]) for name in names if attributes.get(name) not in (None, "")), "")

    by_id = {span.span_id: span for span in trace.spans}
    span = by_id.get(failure.payload.get("span_id"))
    chain = []
    while span and span not in chain:
        chain.append(span)
        span = by_id.get(span.parent_id or "")
    served = next((each for each in chain if each.kind.lower().endswith("server")), chain[-1] if chain else None)
    known = served.attributes if served else {}
    url = urlsplit(first(known, "url.full", "http.url", "http.target", "url.path"))
    if not url.path:
        raise Refusal("The trace names no request, so there is nothing to send. Give a recording.", code="no_request")
    report = Report(failure.title, Recording(), occurred_at=failure.occurred_at)
    users = (first(each.attributes, "enduser.id", "user.id") for each in (*chain, *trace.spans))
    report.user = supplied.get("user") or next(filter(None, users), None)
    for raised in (event.attributes for each in chain for event in each.events if event.name == "exception"):
        if kind := first(raised, "exception.type"):
            found = list(raised_in_text(first(raised, "exception.stacktrace"), kind))
            report.raised = report.raised or (found[-1] if found else Raised.of(kind, "", ""))
    status = first(known, "http.response.status_code", "http.status_code")
    report.status = int(status) if status.isdecimal() and int(status) >= 500 else None
    method, query = first(known, "http.request.method", "http.method") or "GET", first(known, "url.query") or url.query
    _add_request(report, method, f"http://{url.netloc or 'target'}{url.path}", query, {}, None, supplied)
    return report


def _add_request(
    report: Report, method: str, url: str, query: str, given: Mapping[str, str], data: Any, supplied: Mapping[str, str]
) -> None:
    def filled(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(name, item) for item in value]
        if CSRF.search(name):
            return RECORDED_TOKEN
        if name not in supplied and isinstance(value, str) and FILTERED.fullmatch(value):
            report.needs.append(Need(name=name, reason=f"The SDK filtered out the value of {name}."))
        return supplied.get(name, value) if name not in ("user", "body") else value

    def filled_form(text: str) -> str:
        pairs = parse_qsl(text, keep_blank_values=True)
        new = [(name, filled(name, value)) for name, value in pairs]
        return text if new == pairs else urlencode(new)

    headers = {
        name: [filled(name, value)]
        for name, value in given.items()
        if not OF_THE_WAY_THERE.fullmatch(name) and value and (CSRF.search(name) or not FILTERED.fullmatch(value))
    }
    media, body = given.get("content-type", ""), supplied.get("body", data)
    if body == {} and given.get("content-length") != "2":
        body = None  # Express has this for a request with no body, and for one that it has not parsed.
    elif isinstance(body, dict | list) and not re.search("urlencoded|multipart", media):
        body, media = msgspec.json.encode(filled("", body)).decode(), media or "application/json"
    elif isinstance(body, dict):
        body, media = urlencode(filled("", body), doseq=True), "application/x-www-form-urlencoded"
    elif isinstance(body, str) and body:
        media = media or ("application/json" if body.lstrip()[:1] in "[{" else "application/x-www-form-urlencoded")
        body = filled_form(body) if "urlencoded" in media else body
    if (
        (not body or FILTERED.fullmatch(body))
        and "body" not in supplied
        and method.upper() in WITH_A_BODY
        and given.get("content-length") != "0"
    ):
        report.needs.append(Need(name="body", reason=f"The report does not hold the body of its {method.upper()}."))
    query = filled_form(query)
    request = Request(
        method=method.upper(),
        url=quote(url, safe="%/:@!$&'()*+,;=[]") + (query and f"?{query}"),
        headers=headers | ({"content-type": [media]} if body else {}),
        body=Body(str(body or "")),
    )
    exchange = Exchange(request=request, response=Response(status=report.status or 500), started_at=report.occurred_at)
    report.recording, report.supplied = Recording(exchanges=[exchange]), list(supplied.values())


def draft_report(
    report: Report, sanitizer: Sanitizer, *, target: Target | None = None, seed: str | None = None
) -> Draft:
    """A recipe for the data that the report rests on. The target's seed signs its user in afresh."""
    seed = seed or (SIGN_IN if target and SIGN_IN in target.seeds else None)
    takes_a_user = bool(target) and "user" in arguments_in(target.seeds.get(seed or "") if target else None)
    arguments = {"user": report.user} if takes_a_user and report.user else {}
    sanitizer.spared.update(report.supplied)
    recording = sanitize_recording(sanitizer, report.recording)
    made = draft(recording, target=target, seed=seed, arguments=arguments, on_real_data=True)
    recipe = made.recipe
    if seed and report.user and not any(step.principal for step in flatten(recipe.steps)):
        recipe = _signed_in(recipe, Step(id=SIGN_IN, seed=seed, arguments=dict(arguments), principal="user"))
    needs = [NO_USER if isinstance(each, Need) and each.name == NO_USER.name else each for each in recipe.needs]
    return replace(made, recipe=replace(recipe, needs=[*needs, *report.needs]))


def _signed_in(recipe: Recipe, sign_in: Step) -> Recipe:
    """An event holds no credential from which the drafter could tell that someone was signed in."""
    steps = [replace(step, principal="user", unlike="anonymous" if step.unlike else None) for step in recipe.steps]
    setup = [sign_in, *(step for step in recipe.setup if step.seed != sign_in.seed)]
    return replace(recipe, principals={"user": Principal()}, setup=setup, steps=steps)
