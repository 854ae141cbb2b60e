"""Sanitizes what an importer read."""

from msgspec.structs import replace

from faultcap.importers.types import Exchange, Recording, Span, Trace
from faultcap.privacy.messages import sanitize_body, sanitize_headers, sanitize_url
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.privacy.values import origin_of


def sanitize_recording(sanitizer: Sanitizer, recording: Recording) -> Recording:
    hid_usernames, sanitizer.hides_usernames = sanitizer.hides_usernames, False
    # Twice, since a value may show what it is only later: an answer's `key` that then signs a request in.
    for exchange in recording.exchanges:
        sanitize_exchange(sanitizer, exchange)
    sanitizer.restart_report()
    exchanges = [sanitize_exchange(sanitizer, exchange) for exchange in recording.exchanges]
    sanitizer.hides_usernames = hid_usernames
    return replace(recording, exchanges=exchanges)


def sanitize_exchange(sanitizer: Sanitizer, exchange: Exchange) -> Exchange:
    request, response = exchange.request, exchange.response
    # A callback to the recorded server itself is one of its pages, and no destination.
    sanitizer.spared.add(origin_of(request.url))
    request = replace(
        request,
        headers=sanitize_headers(sanitizer, request.headers),
        body=sanitize_body(sanitizer, request.body, request.headers),
        url=sanitize_url(sanitizer, request.url),
    )
    if response:
        response = replace(
            response,
            headers=sanitize_headers(sanitizer, response.headers),
            body=sanitize_body(sanitizer, response.body, response.headers, is_answer=True),
        )
    return replace(
        exchange,
        request=request,
        response=response,
        error=sanitizer.text(exchange.error) if exchange.error else "",
        messages=[sanitize_body(sanitizer, message, {}) for message in exchange.messages],
    )


def sanitize_trace(sanitizer: Sanitizer, trace: Trace) -> Trace:
    parts = sanitizer.json([_texts_of(span) for span in trace.spans])
    spans = []
    for span, (name, message, attributes, events) in zip(trace.spans, parts, strict=True):
        events = [replace(old, name=new[0], attributes=new[1]) for old, new in zip(span.events, events, strict=True)]
        spans.append(replace(span, name=name, message=message, attributes=attributes, events=events))
    return replace(trace, spans=spans)


def _texts_of(span: Span) -> list[object]:
    return [span.name, span.message, span.attributes, [[event.name, event.attributes] for event in span.events]]
